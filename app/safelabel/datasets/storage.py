"""Tables as Parquet blobs, written and read a piece at a time."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache
from sqlalchemy import LargeBinary, func, select

from safelabel.db.blobs import CHUNK_BYTES, staged
from safelabel.db.engine import Database
from safelabel.db.tables import Blob, BlobChunk
from safelabel.errors import NotFoundError

_PIECE_BYTES = 2**20
"""What is written and fetched at once. To show one row, all of its piece is read."""
_FEWEST_ROWS_PER_PIECE = 1_024
"""Each column of each piece adds to the footer, which is read too."""
_SMALL_BYTES, _SMALL_AT_ONCE = 2**16, 250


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

    def finish(self) -> memoryview:
        """The file's bytes, mapped rather than read."""
        self.close()
        self._file.flush()
        return np.memmap(self._file, mode="r").data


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
    small = select(Blob.id, BlobChunk.data).join(BlobChunk).where(Blob.size <= _SMALL_BYTES)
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
