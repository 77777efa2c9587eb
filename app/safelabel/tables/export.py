"""Tables on their way out, as CSV or Parquet, a piece at a time."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from safelabel.tables.defusing import defused, own_header

FileFormat = Literal["csv", "parquet"]

OWN_PARQUET = b"safelabel"
"""The key in the metadata of our own files, whose strings are never numbers."""


def export(schema: pa.Schema, tables: Iterable[pa.Table], kind: FileFormat) -> Iterator[bytes]:
    return _as_csv(schema, tables) if kind == "csv" else _as_parquet(schema, tables)


def _as_csv(schema: pa.Schema, tables: Iterable[pa.Table]) -> Iterator[bytes]:
    sink, options = _Sink(), pyarrow.csv.WriteOptions(include_header=False)
    sink.write(f"{own_header(schema.names)}\n".encode())
    for table in tables:
        cells = pa.table(list(map(_csv_cells, table.columns)), schema.names)
        pyarrow.csv.write_csv(cells, sink, options)
        yield sink.drain()
    yield sink.drain()


def _as_parquet(schema: pa.Schema, tables: Iterable[pa.Table]) -> Iterator[bytes]:
    with pq.ParquetWriter(sink := _Sink(), schema) as writer:
        writer.add_key_value_metadata({OWN_PARQUET: b""})
        for table in tables:
            writer.write_table(table)
            yield sink.drain()
    yield sink.drain()


def _csv_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_list(cells.type):
        numbers = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", numbers, "]", "")
    return defused(cells) if cells.type == pa.string() else cells


class _Sink(io.BytesIO):
    """Holds only what was written since it was last drained, but counts it all."""

    _drained = 0

    def tell(self) -> int:
        return self._drained + super().tell()

    def drain(self) -> bytes:
        piece = self.getvalue()
        self._drained += len(piece)
        self.seek(0)
        self.truncate()
        return piece
