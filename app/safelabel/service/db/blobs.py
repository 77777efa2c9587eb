"""Large values, written a chunk to a transaction so that no other writer waits long.

A blob is staged first, and then claimed in the small transaction that publishes its owner. What a
crash leaves unclaimed is swept away later. A table is a blob of Parquet, read a piece at a time.
"""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache
from sqlalchemy import LargeBinary, delete, func, insert, select, update
from sqlalchemy.orm import Session

from safelabel.errors import NotFoundError
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.db.queries import among, in_parts
from safelabel.service.db.tables import Blob, BlobChunk, now

CHUNK_BYTES = 4 * 2**20
ABANDONED_AFTER = timedelta(hours=6)
_SMALL_BYTES = 2**15
_DISCARDED = -1
"""The size of a blob that is losing its chunks, and can be neither read nor claimed."""

_PIECE_BYTES = 2**20
"""What is written and fetched at once. To show one row, all of its piece is read."""
_FEWEST_ROWS_PER_PIECE = 1_024
"""Each column of each piece adds to the footer, which is read too."""
_FETCHED_WHOLE, _SMALL_AT_ONCE = 2**16, 250


@contextmanager
def staged(db: Database, data: bytes | memoryview | IO[bytes]) -> Iterator[str]:
    """Store `data` and give its id. It is removed on leaving, unless it was claimed."""
    file = pa.BufferReader(data) if isinstance(data, bytes | memoryview) else data
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    with db.write() as session:
        session.add(blob := Blob(size=size))
    try:
        for position, chunk in enumerate(iter(lambda: file.read(CHUNK_BYTES), b"")):
            with db.write() as session:
                row = {"blob_id": blob.id, "position": position, "data": chunk}
                session.execute(insert(BlobChunk), row)
        yield blob.id
    finally:
        with suppress(*UNAVAILABLE):
            discard(db, [blob.id])


def delete_now(session: Session, blob_id: str) -> None:
    """A chunk to a statement, since SQLite holds all that one statement changes in memory."""
    for position in session.scalars(select(BlobChunk.position).filter_by(blob_id=blob_id)).all():
        session.execute(delete(BlobChunk).filter_by(blob_id=blob_id, position=position))
    session.execute(delete(Blob).filter_by(id=blob_id))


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


class TableWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._writer: pq.ParquetWriter | None = None

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            text = [field.name for field in table.schema if field.type == pa.string()]
            self._writer = pq.ParquetWriter(
                self._file, table.schema, use_dictionary=text, write_statistics=False
            )
        n_rows = max(len(table) * _PIECE_BYTES // (table.nbytes or 1), _FEWEST_ROWS_PER_PIECE)
        self._writer.write_table(table, row_group_size=n_rows)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def finish(self) -> IO[bytes]:
        self.close()
        return self._file


@contextmanager
def table_writer() -> Iterator[TableWriter]:
    with TemporaryFile() as file:
        writer = TableWriter(file)
        try:
            yield writer
        finally:
            writer.close()


@contextmanager
def staged_table(db: Database, pieces: Iterable[pa.Table]) -> Iterator[str]:
    """The id of a blob that lasts only if it is claimed."""
    with ExitStack() as staging:
        with table_writer() as writer:
            for piece in pieces:
                writer.write(piece)
            blob_id = staging.enter_context(staged(db, writer.finish()))
        yield blob_id


def open_table(db: Database, blob_id: str) -> pq.ParquetFile:
    """Only what is then read from it leaves the database."""
    return pq.ParquetFile(io.BufferedReader(_BlobFile(db, blob_id)), pre_buffer=False)


def open_tables(db: Database, blob_ids: Sequence[str]) -> Iterator[pq.ParquetFile]:
    """Small ones are fetched many to a query."""
    small = select(Blob.id, BlobChunk.data).join(BlobChunk).where(Blob.size <= _FETCHED_WHOLE)
    for start in range(0, len(blob_ids), _SMALL_AT_ONCE):
        some = blob_ids[start : start + _SMALL_AT_ONCE]
        with db.read() as session:
            fetched = dict(session.execute(small.where(Blob.id.in_(some))).all())
        for blob_id in some:
            data = fetched.get(blob_id)
            yield pq.ParquetFile(pa.BufferReader(data)) if data else open_table(db, blob_id)


def pieces_of(file: pq.ParquetFile, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Of `columns`, those that the table has."""
    held = None if columns is None else [c for c in file.schema_arrow.names if c in columns]
    for group in range(file.num_row_groups):
        yield file.read_row_group(group, held, use_threads=False)


class _BlobFile(io.RawIOBase):
    def __init__(self, db: Database, blob_id: str) -> None:
        self._db, self._blob_id, self._at = db, blob_id, 0
        self._size: int = self._fetch(select(Blob.size).where(Blob.id == blob_id))
        self._windows: LRUCache[int, bytes] = LRUCache(2)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        window, start = divmod(self._at, _PIECE_BYTES)
        if window not in self._windows:
            position, offset = divmod(window * _PIECE_BYTES, CHUNK_BYTES)
            part = func.substr(BlobChunk.data, offset + 1, _PIECE_BYTES, type_=LargeBinary)
            its = (BlobChunk.blob_id == self._blob_id) & (BlobChunk.position == position)
            self._windows[window] = self._fetch(select(part).where(its))
        piece = memoryview(self._windows[window])[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)

    def _fetch(self, query: Any) -> Any:
        with self._db.read() as session:
            found = session.scalar(query)
        if found is None:
            raise NotFoundError("The data was deleted while it was being read.")
        return found
