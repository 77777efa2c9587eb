"""The values of stored rows, under a dataset's present columns.

A row's `source` says where they are, counting through all batches that have values.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, select

from safelabel.errors import NotFoundError
from safelabel.service.db.blobs import open_tables, pieces_of
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Batch
from safelabel.tables.schema import Schema
from safelabel.tables.values import arrow_schema, conform, is_conformed

_FIRST_ROWS, _FIRST_BATCHES = 1_000, 16
_TEXTS_AT_ONCE = 2_000
_SMALL_BYTES = 2**16
"""Smaller parts are joined, since every later step pays for each chunk of a column."""

_SIZE = Batch.labeled + Batch.unlabeled


class ValueBatch(NamedTuple):
    id: str
    position: int
    first_source: int
    size: int
    blob_id: str

    def places_of(self, ascending: NDArray[np.intp]) -> NDArray[np.intp]:
        """Of those sources that are in this batch."""
        start, stop = ascending.searchsorted([self.first_source, self.first_source + self.size])
        return ascending[start:stop] - self.first_source


def find(
    db: Database, dataset_id: int, wanted: ColumnElement[bool], limit: int | None = None
) -> list[ValueBatch]:
    query = select(Batch.id, Batch.position, Batch.first_source, _SIZE, Batch.values_blob)
    query = query.where(Batch.dataset_id == dataset_id, Batch.values_blob.is_not(None), wanted)
    with db.read() as session:
        rows = session.execute(query.order_by(Batch.position).limit(limit))
        return list(map(ValueBatch._make, rows))


def holding(db: Database, dataset_id: int, ascending: NDArray[np.intp]) -> list[ValueBatch]:
    if not len(ascending):
        return []
    first, last = int(ascending[0]), int(ascending[-1])
    near = (Batch.first_source <= last) & (Batch.first_source + _SIZE > first)
    return [batch for batch in find(db, dataset_id, near) if len(batch.places_of(ascending))]


def opened(
    db: Database, batches: Sequence[ValueBatch]
) -> Iterator[tuple[ValueBatch, pq.ParquetFile]]:
    return zip(batches, open_tables(db, [batch.blob_id for batch in batches]), strict=True)


def read(
    db: Database,
    dataset_id: int,
    schema: Schema,
    sources: NDArray[np.intp],
    progress: Callable[[float], None] = lambda _: None,
) -> pa.Table:
    """In the order of `sources`. Only the pieces that hold one are fetched."""
    ascending = np.sort(sources)
    parts, n_read = [], 0
    for batch, file in opened(db, holding(db, dataset_id, ascending)):
        for part in _rows_at(file, batch.places_of(ascending), schema):
            parts.append(part)
            progress((n_read := n_read + len(part)) / len(sources))
    if n_read < len(sources):
        raise NotFoundError("The data was deleted while it was being read.")
    values = _joined(parts) if parts else arrow_schema(schema.columns).empty_table()
    is_in_order = np.array_equal(sources, ascending)
    return values if is_in_order else values.take(ascending.searchsorted(sources))


def read_first(
    db: Database, dataset_id: int, last_position: int, schema: Schema
) -> tuple[pa.Table, int]:
    """The rows from source 0 on, at a bounded cost, and the position of the last one's batch."""
    parts, position = [], 0
    first = find(db, dataset_id, Batch.position <= last_position, _FIRST_BATCHES)
    for batch, file in opened(db, first):
        piece, position = file.read_row_group(0, use_threads=False), batch.position
        parts.append(conform([piece], schema.columns, schema.notation))
        if len(piece) < batch.size or batch.first_source + len(piece) >= _FIRST_ROWS:
            break
    return _joined(parts), position


def containing(
    db: Database, dataset_id: int, last_position: int, columns: list[str], piece: str
) -> NDArray[np.intp]:
    """The sources of the rows that have this piece of text, in any case, in one of the columns."""
    found = [np.arange(0)]
    for batch, file in opened(db, find(db, dataset_id, Batch.position <= last_position)):
        start = batch.first_source
        for part in pieces_of(file, columns):
            for cells in (each for each in part.columns if each.type == pa.string()):
                has_it = pc.match_substring(cells, piece, ignore_case=True)
                found.append(start + np.flatnonzero(has_it.fill_null(False)))
            start += len(part)
    return np.concatenate(found)


def texts(db: Database, batches: Sequence[ValueBatch]) -> Iterator[set[str]]:
    """Every string in these batches, some thousands at a time."""
    found: set[str] = set()
    for _, file in opened(db, batches):
        names = [field.name for field in file.schema_arrow if field.type == pa.string()]
        for part in pieces_of(file, names):
            found.update(*(cells.unique().drop_null().to_pylist() for cells in part.columns))
            if len(found) >= _TEXTS_AT_ONCE:
                yield found
                found = set()
    yield found


def _rows_at(file: pq.ParquetFile, places: NDArray[np.intp], schema: Schema) -> Iterator[pa.Table]:
    stored, wanted = file.schema_arrow, arrow_schema(schema.columns)
    parsed, start = _parsed_whole(file, schema, wanted), 0
    is_ready = is_conformed(stored, wanted)
    for group in range(file.num_row_groups):
        stop = start + file.metadata.row_group(group).num_rows
        if len(own := places[slice(*places.searchsorted([start, stop]))]):
            piece = file.read_row_group(group, use_threads=False)
            piece = piece if len(own) == len(piece) else piece.take(own - start)
            for name, cells in parsed.items():
                piece = piece.set_column(stored.get_field_index(name), name, cells.take(own))
            yield piece if is_ready else conform([piece], schema.columns, schema.notation)
        start = stop


def _parsed_whole(
    file: pq.ParquetFile, schema: Schema, wanted: pa.Schema
) -> dict[str, pa.ChunkedArray]:
    """Text that was declared numbers or dates later. Any cell of the batch may show how."""
    if (stored := file.schema_arrow) == wanted:
        return {}
    as_text = {field.name for field in stored if field.type == pa.string()}
    names = [field.name for field in wanted if field.name in as_text and field.type != pa.string()]
    return {
        column.name: conform(list(pieces_of(file, [column.name])), [column], schema.notation)[0]
        for column in schema.columns
        if column.name in names
    }


def _joined(parts: list[pa.Table]) -> pa.Table:
    runs = groupby(parts, lambda part: part.get_total_buffer_size() < _SMALL_BYTES)
    return pa.concat_tables(
        pa.concat_tables(run).combine_chunks() if is_small else pa.concat_tables(run)
        for is_small, run in runs
    )
