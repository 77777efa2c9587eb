"""Large values, written a chunk to a transaction so that no other writer waits long.

A blob is staged first, and then claimed in the small transaction that publishes its owner.
What a crash leaves unclaimed is swept away later.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from safelabel.db.base import now
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.db.lookup import among, in_parts
from safelabel.db.tables import Blob, BlobChunk
from safelabel.errors import NotFoundError

CHUNK_BYTES = 4 * 2**20
ABANDONED_AFTER = timedelta(hours=6)
_SMALL_BYTES = 2**15
_DISCARDED = -1
"""The size of a blob that is losing its chunks, and can be neither read nor claimed."""


@contextmanager
def staged(db: Database, data: bytes | memoryview) -> Iterator[str]:
    """Store `data` and give its id. It is removed on leaving, unless it was claimed."""
    view = memoryview(data).cast("B")
    with db.write() as session:
        session.add(blob := Blob(size=len(view)))
    try:
        for position, start in enumerate(range(0, len(view), CHUNK_BYTES)):
            chunk = bytes(view[start : start + CHUNK_BYTES])
            with db.write() as session:
                row = {"blob_id": blob.id, "position": position, "data": chunk}
                session.execute(insert(BlobChunk), row)
        yield blob.id
    finally:
        with suppress(*UNAVAILABLE):
            discard(db, [blob.id])


def claim(session: Session, blob_id: str) -> None:
    whole = select(Blob).where(Blob.id == blob_id, Blob.size != _DISCARDED)
    session.scalars(whole.with_for_update()).one().owned = True


def release(session: Session, blob_ids: Collection[str]) -> None:
    for some in in_parts(blob_ids):
        session.execute(update(Blob).where(Blob.id.in_(some)).values(owned=False))


def discard(db: Database, blob_ids: Collection[str]) -> None:
    """Delete those of the blobs that nothing owns, about a chunk's worth to a transaction."""
    with db.read() as session:
        parts = among(session, select(Blob.id, Blob.size).where(~Blob.owned), Blob.id, blob_ids)
        sizes = {blob_id: size for part in parts for blob_id, size in part}
    small = [blob_id for blob_id, size in sizes.items() if 0 <= size <= _SMALL_BYTES]
    for some in in_parts(small, CHUNK_BYTES // _SMALL_BYTES):
        with db.write() as session:
            session.execute(delete(Blob).where(Blob.id.in_(some), ~Blob.owned))
    for blob_id in sizes.keys() - small:
        while _discard_some(db, blob_id):
            pass


def _discard_some(db: Database, blob_id: str) -> bool:
    """A chunk, since SQLite logs all that it overwrites. Give whether more is left."""
    with db.write() as session:
        blob = session.scalar(select(Blob).filter_by(id=blob_id, owned=False).with_for_update())
        if blob is None:
            return False
        its = BlobChunk.blob_id == blob_id
        last = session.scalar(select(func.max(BlobChunk.position)).where(its))
        if last:
            blob.size = _DISCARDED
            session.execute(delete(BlobChunk).where(its, BlobChunk.position == last))
        else:
            session.delete(blob)
    return bool(last)


def sweep(db: Database) -> None:
    is_old = Blob.created_at < now() - ABANDONED_AFTER
    abandoned = select(Blob.id).where(~Blob.owned, is_old | (Blob.size == _DISCARDED))
    with db.read() as session:
        blob_ids = session.scalars(abandoned).all()
    discard(db, blob_ids)


def read(db: Database, blob_id: str) -> bytearray:
    chunks = select(BlobChunk.data).where(BlobChunk.blob_id == blob_id).order_by(BlobChunk.position)
    data = bytearray()
    with db.read() as session:
        size = session.scalar(select(Blob.size).where(Blob.id == blob_id))
        for chunk in session.scalars(chunks, execution_options={"yield_per": 4}):
            data += chunk
    if len(data) != size:
        raise NotFoundError("The data was deleted while it was being read.")
    return data


def ping(db: Database) -> None:
    """Fail unless the database answers from one of our tables."""
    with db.read() as session:
        session.execute(select(Blob.id).limit(1))
