"""Parquet, read in pieces whose size is known before they are copied."""

import base64
from collections.abc import Container, Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from safelabel.tables.export import OWN_PARQUET
from safelabel.tables.formats.arrow_columns import flattened, plain
from safelabel.tables.formats.faults import damage_refused
from safelabel.tables.formats.header import is_unnamed
from safelabel.tables.formats.parquet_sizes import MeasuredFile
from safelabel.tables.limits import rows_per_chunk
from safelabel.tables.source import Source
from safelabel.tables.spelling import name_key

_DAMAGE = (pa.ArrowException, OSError, ValueError, TypeError, OverflowError)
_SECONDS_PER_DAY, _DAYS_PER_MONTH = 86_400, 30


def read(file: IO[bytes], source: Source) -> None:
    with damage_refused("The Parquet file cannot be read", *_DAMAGE):
        measured = MeasuredFile(file, source.limits)
        metadata = measured.metadata
        schema = metadata.schema.to_arrow_schema()
        intervals = {leaf.path for leaf in measured.leaves if leaf.converted_type == "INTERVAL"}
        source.stated_types |= dict.fromkeys(
            map(name_key, _categoricals(metadata, schema)), "category"
        )
        _add(measured.pieces(), schema, metadata.num_rows, source, intervals)


def read_arrow(table: pa.Table, source: Source) -> None:
    """As if it had been saved as Parquet."""
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    source.stated_types |= dict.fromkeys(map(name_key, coded), "category")
    step = rows_per_chunk(table.num_columns)
    slices = (table.slice(start, step).combine_chunks() for start in range(0, len(table), step))
    _add(
        (piece for each in slices for piece in each.to_batches()), table.schema, len(table), source
    )


def _add(
    pieces: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    n_rows: int,
    source: Source,
    intervals: Container[str] = (),
) -> None:
    kept = [i for i, name in enumerate(schema.names) if not is_unnamed(name)]
    if len(kept) < len(schema):
        source.warnings.append("The unnamed column was skipped as an index.")
    indexes = [
        (name, numbers)
        for name, numbers in _range_indexes(schema, n_rows)
        if name in source.expected and name_key(name) not in map(name_key, schema.names)
    ]
    for whole in pieces:
        piece, rows = whole.select(kept), np.arange(len(whole)) + source.n_rows
        columns = [
            (name, pa.array(numbers.start + numbers.step * rows)) for name, numbers in indexes
        ]
        for name, cells in flattened(piece.schema.names, piece.columns, source.expected):
            columns.append((name, _as_duration(cells) if name in intervals else plain(cells)))
        source.add([name for name, _ in columns], [cells for _, cells in columns], rows + 1)


def _range_indexes(schema: pa.Schema, n_rows: int) -> Iterator[tuple[str, range]]:
    """Of an index that counts evenly, pandas stores only the ends."""
    match schema.pandas_metadata:
        case {"index_columns": [{"name": str(name), "start": int(), "stop": int()} as index]}:
            numbers = range(index["start"], index["stop"], int(index.get("step") or 1))
            # Another tool may have dropped rows, and kept the description.
            if len(numbers) == n_rows:
                yield name, numbers


def _categoricals(metadata: pq.FileMetaData, as_read: pa.Schema) -> list[str]:
    """Only the writer's own schema has them all: Arrow reads coded numbers as plain ones."""
    if OWN_PARQUET in (metadata.metadata or {}):
        return [field.name for field in as_read if field.type == pa.string()]
    if not (stored := (metadata.metadata or {}).get(b"ARROW:schema")):
        return []
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return [field.name for field in schema if pa.types.is_dictionary(field.type)]


def _as_duration(intervals: pa.Array) -> pa.Array:
    """Arrow leaves an interval as its bytes: months, days and milliseconds."""
    raw = b"".join(cell or bytes(12) for cell in intervals.to_pylist())
    months, days, milliseconds = np.frombuffer(raw, "<u4").reshape(-1, 3).astype(np.int64).T
    seconds = (months * _DAYS_PER_MONTH + days) * _SECONDS_PER_DAY
    missing = np.asarray(intervals.is_null())
    return pa.array(seconds * 1_000 + milliseconds, pa.duration("ms"), mask=missing)
