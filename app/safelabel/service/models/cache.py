"""Loaded models, the least recently used making room for others."""

import math
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import select

from safelabel.model import archive
from safelabel.model.artifact import Artifact
from safelabel.model.model import Model
from safelabel.service.datasets.embeddings import Library
from safelabel.service.db import blobs
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import among
from safelabel.service.db.tables import Version
from safelabel.settings import MEGABYTE, Settings


class Location(NamedTuple):
    number: int
    blob_id: str
    version_id: int
    is_logged: bool


@dataclass(frozen=True)
class LoadedVersion(Model):
    version_id: int
    is_logged: bool = False


@dataclass(frozen=True)
class _Entry:
    artifact: Artifact
    size: int


class ModelCache:
    """Keyed by blob, which never changes, so an entry cannot go stale."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self.sentences = db, Library(db, settings)
        max_bytes = settings.model_cache_mb * MEGABYTE
        self._entries: LRUCache[str, _Entry] = LRUCache(max_bytes, lambda entry: entry.size)
        self._entries_lock = Lock()
        # One load at a time, or a burst of requests would each read their own copy.
        self._loading_lock = Lock()

    @property
    def size(self) -> float:
        return self._entries.currsize

    def version(self, model: str, at: Location) -> LoadedVersion:
        artifact = self.get(at.blob_id)
        return LoadedVersion(
            model, at.number, artifact, self.sentences, at.version_id, at.is_logged
        )

    def get(self, blob_id: str) -> Artifact:
        if cached := self.peek(blob_id):
            return cached
        with self._loading_lock:
            return self.peek(blob_id) or self._load(blob_id)

    def peek(self, blob_id: str, max_bytes: float = math.inf) -> Artifact | None:
        """The model, if it is loaded and no larger than that."""
        with self._entries_lock:
            entry = self._entries.get(blob_id)
        return entry.artifact if entry and entry.size <= max_bytes else None

    def drop_deleted(self) -> None:
        with self._entries_lock:
            loaded = set(self._entries)
        if not loaded:
            return
        kept = select(Version.blob_id).where(Version.number.is_not(None))
        with self._db.read() as session:
            alive = {
                blob_id
                for part in among(session, kept, Version.blob_id, loaded)
                for (blob_id,) in part
            }
        with self._entries_lock:
            for blob_id in loaded - alive:
                self._entries.pop(blob_id, None)

    def _load(self, blob_id: str) -> Artifact:
        data = blobs.read(self._db, blob_id)
        entry = _Entry(archive.read(Artifact, data), len(data))
        # A model larger than the whole cache is served without being kept.
        with self._entries_lock, suppress(ValueError):
            self._entries[blob_id] = entry
        return entry.artifact
