"""Tables on their way out, as CSV or Parquet, a piece at a time.

The apostrophe that keeps a spreadsheet from running text as a formula, and its removal.

Only a CSV file of our own may lose apostrophes. It is known by its header, in which every other
name is in quotes: that means nothing to a parser, and no other program writes it.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

FileFormat = Literal["csv", "parquet"]

OWN_PARQUET = b"safelabel"
"""The key in the metadata of our own files, whose strings are never numbers."""

_FORMULA_START = r"'*[=+\-@\t\r＝＋－＠]"
_DEFUSED = re.compile(f"'{_FORMULA_START}")
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NEEDS_NO_QUOTES = re.compile(r'[^\s",;|][^"\r\n,;|\t]*')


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


def defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that looks defused already gets one more apostrophe. A plain -1 gets none."""
    starts = pc.match_substring_regex(cells, f"^{_FORMULA_START}")
    runs = pc.and_not(starts, pc.match_substring_regex(cells, _PLAIN_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)


def restored(row: list[str]) -> list[str]:
    if "'" not in "".join(row):
        return row
    return [cell[1:] if _DEFUSED.match(cell) else cell for cell in row]


def own_header(names: Sequence[str]) -> str:
    safe = defused(pa.chunked_array([names], pa.string())).to_pylist()
    return ",".join(
        name if position % 2 and _NEEDS_NO_QUOTES.fullmatch(name) else _quoted(name)
        for position, name in enumerate(safe)
    )


def is_own_header(line: str) -> bool:
    if not line.startswith('"'):
        return False
    line = line.rstrip("\r\n")
    names = next(csv.reader([line]))
    return (
        line != ",".join(map(_quoted, names))
        and any(map(_NEEDS_NO_QUOTES.fullmatch, names[::2]))
        and line == own_header(restored(names))
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
