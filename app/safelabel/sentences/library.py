"""The entrance to sentence encoders, for jobs and for predictions."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from safelabel.db.engine import Database
from safelabel.errors import ConflictError
from safelabel.sentences import embeddings, hub, storage
from safelabel.sentences.encoders import in_steps
from safelabel.sentences.files import (
    EncoderFiles,
    EncoderUnavailableError,
    folder_named,
    read_folder,
)
from safelabel.sentences.identity import MOST_TOKENS, EncoderId
from safelabel.sentences.network import Network
from safelabel.settings import Settings

__all__ = ["EncoderUnavailableError", "Library"]

_MOST_LOADED = 2
_FEW_TEXTS = 8
"""A prediction of so few is most likely of new texts, and not worth a query."""


class Library:
    """One to a process. Threads may share it."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._setting = settings.text_encoder
        self._loaded: LRUCache[tuple[str, int], Network] = LRUCache(_MOST_LOADED)
        self._loaded_lock = Lock()
        # One load at a time, or a burst of requests would each read their own copy.
        self._loading_lock = Lock()

    def chosen(self, report: Callable[[float], None]) -> EncoderId | None:
        """The encoder that the setting names, once the database has a sound copy of it.

        `report` is told the share that has been downloaded, if anything has to be.
        """
        name = self._setting
        if name.lower() == "none":
            return None
        if folder := folder_named(name):
            return self._adopt(folder.name, read_folder(folder))
        stored = storage.find_by_name(self._db, name)
        if stored and storage.read(self._db, stored):
            return EncoderId(name, stored.sha256, stored.width, MOST_TOKENS)
        encoder = self._adopt(name, hub.download(name, report))
        storage.remember_name(self._db, name, encoder.sha256)
        return encoder

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> NDArray[np.float32]:
        """A vector of unit length for each text, or zeros for a blank one. Writes nothing."""
        # Even if no text needs it, so that whether a model answers does not depend on the rows.
        self._network(encoder)
        return in_steps(encoder, texts, partial(self._step, encoder, keep=False))

    def embed_and_keep(
        self, encoder: EncoderId, texts: Sequence[str], report: Callable[[float], None]
    ) -> NDArray[np.float32]:
        """As `embed`, and later jobs reuse the work. `report` is told the share that is done."""
        return in_steps(encoder, texts, partial(self._step, encoder, keep=True), report)

    def _step(
        self, encoder: EncoderId, texts: list[str], keep: bool
    ) -> dict[str, NDArray[np.float32]]:
        known = {}
        if keep or len(texts) > _FEW_TEXTS:
            known = embeddings.read(self._db, encoder, texts, renew=keep)
        if missing := [text for text in texts if text not in known]:
            new = dict(zip(missing, self._network(encoder).embed(missing), strict=True))
            if keep:
                embeddings.keep(self._db, encoder, new)
            known |= new
        return known

    def _adopt(self, name: str, files: EncoderFiles) -> EncoderId:
        stored = storage.find(self._db, files.sha256)
        if stored and storage.read(self._db, stored):
            return EncoderId(name, files.sha256, stored.width, MOST_TOKENS)
        # Tried first, so that files that do not work are never stored.
        network = Network(name, files, MOST_TOKENS)
        storage.store(self._db, files, network.width, damaged=stored)
        encoder = EncoderId(name, files.sha256, network.width, MOST_TOKENS)
        self._hold(encoder, network)
        return encoder

    def _network(self, encoder: EncoderId) -> Network:
        if network := self._peek(encoder):
            return network
        with self._loading_lock:
            return self._peek(encoder) or self._load(encoder)

    def _load(self, encoder: EncoderId) -> Network:
        stored = storage.find(self._db, encoder.sha256)
        if (files := storage.read(self._db, stored) if stored else None) is None:
            fault = "no longer match that hash" if stored else "are not in the database"
            raise ConflictError(
                f"This version needs the text encoder '{encoder.name}' with the SHA-256 "
                f"{encoder.sha256}, whose files {fault}. To store them again, train a version "
                "on text with SAFELABEL_TEXT_ENCODER set to that encoder."
            )
        try:
            network = Network(encoder.name, files, encoder.most_tokens)
        except EncoderUnavailableError as error:
            # They worked where they were stored, perhaps under another release of onnxruntime.
            raise ConflictError(str(error)) from error
        self._hold(encoder, network)
        return network

    def _peek(self, encoder: EncoderId) -> Network | None:
        with self._loaded_lock:
            return self._loaded.get((encoder.sha256, encoder.most_tokens))

    def _hold(self, encoder: EncoderId, network: Network) -> None:
        with self._loaded_lock:
            self._loaded[encoder.sha256, encoder.most_tokens] = network
