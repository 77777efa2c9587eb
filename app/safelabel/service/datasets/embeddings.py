"""Sentence encoders in the database, which is all that processes share.

It keeps their files, and the vectors that jobs have worked out: under a hash of the text, and
never with the text.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from threading import Lock

import numpy as np
from cachetools import LRUCache
from sqlalchemy import delete, select, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from safelabel.errors import ConflictError, NotFoundError
from safelabel.features.encoder_files import (
    EncoderFiles,
    EncoderUnavailableError,
    Fetched,
    Report,
    fetch,
    folder_named,
)
from safelabel.features.sentence_encoder import EncoderId, Network, Vectors, as_read, in_steps
from safelabel.service.db import blobs
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import in_parts
from safelabel.service.db.tables import Base, Embedding, HubName, StoredEncoder, now
from safelabel.settings import Settings

KEPT_FOR = timedelta(days=30)

_RENEWED_AFTER = timedelta(days=1)
"""Noting every use would rewrite all of a dataset's vectors at each retraining."""
_ROWS_PER_SWEEP = 5_000
_FLOAT = np.dtype("<f4")
_MOST_LOADED = 2
_FEW_TEXTS = 8
"""A prediction of so few is most likely of new texts, and not worth a query."""


class Library:
    """One to a process. Threads may share it."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._setting, self._on_gpu = settings.text_encoder, settings.text_encoder_gpu
        self._loaded: LRUCache[str, Network] = LRUCache(_MOST_LOADED)
        self._loaded_lock = Lock()
        # One load at a time, or a burst of requests would each read their own copy.
        self._loading_lock = Lock()

    def chosen(self, report: Report) -> EncoderId | None:
        """The encoder that the setting names, once the database has a sound copy of it.

        `report` is told the share that has been downloaded, if anything has to be.
        """
        source = self._setting
        if source.lower() == "none":
            return None
        if folder_named(source):
            return self._adopt(fetch(source, report))
        with self._db.read() as session:
            known = session.get(HubName, source)
        if known and (stored := _find(self._db, known.sha256)):
            name = source.partition("@")[0]
            if files := _read_files(self._db, stored):
                return EncoderId.of(Fetched(name, known.revision, files), stored.width)
            # The copy is damaged, and the name may have moved on.
            source = f"{name}@{known.revision}"
        encoder = self._adopt(fetch(source, report))
        tied = {"sha256": encoder.sha256, "revision": encoder.revision}
        new = _insert(self._db, HubName).values(name=self._setting, **tied)
        with self._db.write() as session:
            session.execute(new.on_conflict_do_update(index_elements=["name"], set_=tied))
        return encoder

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> Vectors:
        """A vector of unit length for each text, or zeros for a blank one. Writes nothing."""
        # Even if no text needs it, so that whether a model answers does not depend on the rows.
        self._network(encoder)
        return in_steps(encoder, texts, partial(self._step, encoder, for_a_fit=False))

    def embed_and_keep(self, encoder: EncoderId, texts: Sequence[str], report: Report) -> Vectors:
        """As `embed`, and later jobs reuse the work. `report` is told the share that is done."""
        return in_steps(encoder, texts, partial(self._step, encoder, for_a_fit=True), report)

    def _step(self, encoder: EncoderId, texts: list[str], for_a_fit: bool) -> dict[str, Vectors]:
        known = {}
        if for_a_fit or len(texts) > _FEW_TEXTS:
            known = read(self._db, encoder, texts, renew=for_a_fit)
        if missing := [text for text in texts if text not in known]:
            new = dict(zip(missing, self._network(encoder).embed(missing), strict=True))
            if for_a_fit:
                keep(self._db, encoder, new)
            known |= new
        return known

    def _adopt(self, found: Fetched) -> EncoderId:
        stored = _find(self._db, found.files.sha256)
        if stored and _read_files(self._db, stored):
            return EncoderId.of(found, stored.width)
        # Tried first, so that files that do not work are never stored.
        network = Network(found.name, found.files, self._on_gpu)
        _store(self._db, found.files, network.width, damaged=stored)
        self._hold(encoder := EncoderId.of(found, network.width), network)
        return encoder

    def _network(self, encoder: EncoderId) -> Network:
        if network := self._peek(encoder):
            return network
        with self._loading_lock:
            return self._peek(encoder) or self._load(encoder)

    def _load(self, encoder: EncoderId) -> Network:
        stored = _find(self._db, encoder.sha256)
        if (files := _read_files(self._db, stored) if stored else None) is None:
            fault = "no longer match that hash" if stored else "are not in the database"
            raise ConflictError(
                f"This version needs the text encoder '{encoder.source}' with the SHA-256 "
                f"{encoder.sha256}, whose files {fault}. To store them again, train a version "
                "on text with SAFELABEL_TEXT_ENCODER set to that encoder."
            )
        try:
            network = Network(encoder.name, files, self._on_gpu)
        except EncoderUnavailableError as error:
            # They worked where they were stored, perhaps under another release of onnxruntime.
            raise ConflictError(str(error)) from error
        self._hold(encoder, network)
        return network

    def _peek(self, encoder: EncoderId) -> Network | None:
        with self._loaded_lock:
            return self._loaded.get(encoder.sha256)

    def _hold(self, encoder: EncoderId, network: Network) -> None:
        with self._loaded_lock:
            self._loaded[encoder.sha256] = network


def _find(db: Database, sha256: str) -> StoredEncoder | None:
    with db.read() as session:
        return session.get(StoredEncoder, sha256)


def _read_files(db: Database, stored: StoredEncoder) -> EncoderFiles | None:
    """The files, if they are whole and still match their hash."""
    try:
        files = EncoderFiles(blobs.read(db, stored.blob_id))
    except NotFoundError:
        return None
    return files if files.sha256 == stored.sha256 else None


def _store(db: Database, files: EncoderFiles, width: int, damaged: StoredEncoder | None) -> None:
    """Store the files, in place of any damaged copy. Of workers that race, the first wins."""
    insert = _insert(db, StoredEncoder)
    with blobs.staged(db, memoryview(files.packed)) as blob_id, db.write() as session:
        new = insert.values(sha256=files.sha256, width=width, blob_id=blob_id)
        session.execute(new.on_conflict_do_nothing())
        stored = session.get_one(StoredEncoder, files.sha256, with_for_update=True)
        if damaged and stored.blob_id == damaged.blob_id:
            blobs.release(session, [damaged.blob_id])
            stored.blob_id = blob_id
        if stored.blob_id == blob_id:
            blobs.claim(session, blob_id)
    if damaged:
        blobs.discard(db, [damaged.blob_id])


def read(
    db: Database, encoder: EncoderId, texts: Sequence[str], *, renew: bool
) -> dict[str, Vectors]:
    """The vectors that are kept for any of a few hundred texts. `renew` postpones their removal."""
    by_hash = {_hash(text): text for text in texts}
    its = Embedding.encoder == _key(encoder)
    columns = select(Embedding.text_sha256, Embedding.vector, Embedding.used_at)
    with db.read() as session:
        rows = session.execute(columns.where(its, Embedding.text_sha256.in_(by_hash))).all()
    due = now() - _RENEWED_AFTER
    if renew and (old := [text_sha256 for text_sha256, _, used_at in rows if used_at < due]):
        # Skipping the rows that another worker holds rules out a deadlock.
        free = select(Embedding.text_sha256).where(its, Embedding.text_sha256.in_(old))
        renewed = Embedding.text_sha256.in_(free.with_for_update(skip_locked=True))
        with db.write() as session:
            session.execute(update(Embedding).where(its, renewed).values(used_at=now()))
    return {by_hash[text_sha256]: np.frombuffer(vector, _FLOAT) for text_sha256, vector, _ in rows}


def keep(db: Database, encoder: EncoderId, vectors: Mapping[str, Vectors]) -> None:
    shared = {"encoder": _key(encoder), "used_at": now()}
    # In one order for all workers, so that two with the same texts cannot deadlock.
    rows = [
        {"text_sha256": _hash(text), "vector": vectors[text].astype(_FLOAT).tobytes(), **shared}
        for text in sorted(vectors, key=_hash)
    ]
    insert = _insert(db, Embedding)
    with db.write() as session:
        session.execute(insert.on_conflict_do_nothing(), rows)


def forget(session: Session, texts: Iterable[str]) -> None:
    for hashes in in_parts([_hash(as_read(text)) for text in texts]):
        session.connection().execute(delete(Embedding).where(Embedding.text_sha256.in_(hashes)))


def sweep(db: Database) -> None:
    """Remove some of the vectors that no job has used lately. The next sweep takes more."""
    key = (Embedding.text_sha256, Embedding.encoder)
    unused = select(*key).where(Embedding.used_at < now() - KEPT_FOR).order_by(Embedding.used_at)
    with db.read() as session:
        if session.execute(unused.limit(1)).first() is None:
            return
    some = unused.limit(_ROWS_PER_SWEEP).with_for_update(skip_locked=True)
    with db.write() as session:
        session.connection().execute(delete(Embedding).where(tuple_(*key).in_(some)))


def _key(encoder: EncoderId) -> str:
    # Texts are hashed as they were cut, so the limit on characters is no part of this.
    return f"{encoder.sha256}/{encoder.most_tokens}"


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _insert(db: Database, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if db.embedded else postgresql.insert(table)
