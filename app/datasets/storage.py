"""Tables as Parquet blobs, written and read a piece at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache
from sqlalchemy import select

from app.db.blobs import CHUNK_BYTES
from app.db.engine import Database
from app.db.tables import Blob, BlobChunk
from app.errors import NotFoundError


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
        self._writer.write_table(table)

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


def open_table(db: Database, blob_id: str) -> pq.ParquetFile:
    """Only what is then read from it leaves the database."""
    return pq.ParquetFile(io.BufferedReader(_BlobFile(db, blob_id)), pre_buffer=False)


def read_pieces(db: Database, blob_id: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Of `columns`, those that the table has."""
    file = open_table(db, blob_id)
    held = None if columns is None else [c for c in file.schema_arrow.names if c in columns]
    for group in range(file.num_row_groups):
        yield file.read_row_group(group, held, use_threads=False)


def read_row(db: Database, blob_id: str, row: int) -> pa.Table:
    file = open_table(db, blob_id)
    for group in range(file.num_row_groups):
        if row < (size := file.metadata.row_group(group).num_rows):
            return file.read_row_group(group, use_threads=False).slice(row, 1)
        row -= size
    raise IndexError(row)


class _BlobFile(io.RawIOBase):
    def __init__(self, db: Database, blob_id: str) -> None:
        self._db, self._blob_id, self._at = db, blob_id, 0
        self._size: int = self._fetch(select(Blob.size).where(Blob.id == blob_id))
        self._chunks: LRUCache[int, bytes] = LRUCache(2)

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
        position, start = divmod(self._at, CHUNK_BYTES)
        if position not in self._chunks:
            chunk = select(BlobChunk.data).filter_by(blob_id=self._blob_id, position=position)
            self._chunks[position] = self._fetch(chunk)
        piece = memoryview(self._chunks[position])[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._at += len(piece)
        return len(piece)

    def _fetch(self, query: Any) -> Any:
        with self._db.read() as session:
            found = session.scalar(query)
        if found is None:
            raise NotFoundError("The data was deleted while it was being read.")
        return found
