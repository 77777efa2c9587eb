"""Vectors that jobs have worked out, kept under a hash of the text and never with the text."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, select, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from safelabel.db.base import now
from safelabel.db.engine import Database
from safelabel.db.lookup import in_parts
from safelabel.sentences.identity import EncoderId, as_read
from safelabel.sentences.tables import Embedding

KEPT_FOR = timedelta(days=30)

_RENEWED_AFTER = timedelta(days=1)
"""Noting every use would rewrite all of a dataset's vectors at each retraining."""
_ROWS_PER_SWEEP = 5_000
_FLOAT = np.dtype("<f4")


def read(
    db: Database, encoder: EncoderId, texts: Sequence[str], *, renew: bool
) -> dict[str, NDArray[np.float32]]:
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


def keep(db: Database, encoder: EncoderId, vectors: Mapping[str, NDArray[np.float32]]) -> None:
    shared = {"encoder": _key(encoder), "used_at": now()}
    # In one order for all workers, so that two with the same texts cannot deadlock.
    rows = [
        {"text_sha256": _hash(text), "vector": vectors[text].astype(_FLOAT).tobytes(), **shared}
        for text in sorted(vectors, key=_hash)
    ]
    insert = (sqlite if db.embedded else postgresql).insert(Embedding)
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
