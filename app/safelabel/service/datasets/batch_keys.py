"""The id and label that each batch gave each of its rows.

A small batch keeps them in an indexed table, so that finding a row opens no batch, however many
there are. A large one keeps them as Parquet, which is many times faster to write and to read whole.
"""

from collections.abc import Callable, Collection, Container, Iterable, Iterator
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from safelabel.service.db import queries
from safelabel.service.db.blobs import open_table, pieces_of
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import among
from safelabel.service.db.tables import Batch, BatchKey
from safelabel.service.regrouping import GROUP_ROWS, regrouped

MOST_INDEXED = 10_000
"""The rows of the largest batch that counts as small."""
ERASED = ""
"""In Parquet, the id that holds the place of an erased row."""
NOT_GIVEN = ""
"""The label in a batch that has no label column. Unlike null, it leaves the earlier one."""
_PLACE_BITS = 32
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("position", "place", "source"), pa.int64()),
        **dict.fromkeys(("id", "label"), pa.string()),
    }
)


def index(db: Database, session: Session, batch: Batch, keys: pa.Table) -> None:
    rows = _placed(batch, keys).append_column("dataset_id", pa.repeat(batch.dataset_id, len(keys)))
    queries.prepare_insert(db, BatchKey, rows)(session)


def read(
    db: Database, dataset_id: int, positions: range, only: Collection[str] | None = None
) -> pa.Table:
    """The columns of `BatchKey` for these batches, in the order in which the rows came."""
    return _joined(pieces(db, dataset_id, positions, only))


def read_in_parts(db: Database, dataset_id: int, positions: range, rows: int) -> Iterator[pa.Table]:
    """As `read`, for about so many `rows`. All the keys of an id are in one part."""
    n_parts = 1 + rows // GROUP_ROWS

    def part_of(keys: pa.Table) -> NDArray[np.intp]:
        ids = keys["id"].cast(pa.binary()).to_pylist()
        return np.fromiter(map(crc32, ids), np.intp, len(ids)) % n_parts

    if n_parts == 1:
        return iter([read(db, dataset_id, positions)])
    return map(_in_order, regrouped(pieces(db, dataset_id, positions), part_of))


def read_from(
    db: Database, dataset_id: int, last_position: int, arrival: int, count: int
) -> pa.Table:
    """The first `count` keys that came no earlier than `arrival`."""
    first = SCHEMA.empty_table()
    for keys in pieces(db, dataset_id, range(arrival >> _PLACE_BITS, last_position + 1)):
        first = _joined([first, _in_order(keys.filter(arrivals(keys) >= arrival))[:count]])[:count]
    return first


def numbering(db: Database, dataset_id: int) -> Callable[[NDArray[np.intp]], NDArray[np.intp]]:
    """Turns arrivals into a count through all batches, without the gaps between them."""
    sizes = select(Batch.position, Batch.labeled + Batch.unlabeled).filter_by(dataset_id=dataset_id)
    with db.read() as session:
        positions, counts = np.array([(0, 0), *session.execute(sizes.order_by(Batch.position))]).T
    firsts = np.r_[0, counts.cumsum()]
    return lambda at: firsts[positions.searchsorted(at >> _PLACE_BITS)] + at % 2**_PLACE_BITS


def pieces(
    db: Database, dataset_id: int, positions: range, only: Collection[str] | None = None
) -> Iterator[pa.Table]:
    """As `read`, a little at a time and in no order."""
    yield from _small_pieces(db, dataset_id, positions, only)
    wanted = None if only is None else pa.array(only, pa.string())
    for batch in large_batches(db, dataset_id, positions):
        for keys in large_pieces(db, batch):
            ids = keys["id"]
            is_kept = pc.not_equal(ids, ERASED) if wanted is None else pc.is_in(ids, wanted)
            yield keys if pc.all(is_kept).as_py() else keys.filter(is_kept)


def with_label_given(keys: pa.Table) -> pa.Table:
    return keys.filter(gives_label(keys))


def gives_label(keys: pa.Table) -> NDArray[np.bool_]:
    """Whether each key sets or clears its row's label."""
    return np.asarray(pc.not_equal(keys["label"], NOT_GIVEN).fill_null(True))


def with_assigned(ids: pa.ChunkedArray, position: int, start: int = 0) -> pa.ChunkedArray:
    """A row without an id is named after its batch and its place there."""
    if not ids.null_count:
        return ids
    numbers = pa.array(start + 1 + np.arange(len(ids))).cast(pa.string())
    return pc.coalesce(ids, pc.binary_join_element_wise(f"batch{position}", numbers, "-row"))


def are_assigned(ids: pa.Array) -> pa.Array:
    return pc.match_substring_regex(ids, r"^batch\d+-row\d+$")


def arrivals(keys: pa.Table) -> NDArray[np.intp]:
    """A number for each key, which rises with its batch and place, and never changes."""
    return np.asarray(keys["position"].to_numpy() << _PLACE_BITS | keys["place"].to_numpy())


def large_batches(db: Database, dataset_id: int, positions: Container[int]) -> list[Batch]:
    large = select(Batch).where(Batch.dataset_id == dataset_id, Batch.keys_blob.is_not(None))
    with db.read() as session:
        found = [batch for batch in session.scalars(large) if batch.position in positions]
    return sorted(found, key=lambda batch: batch.position)


def read_small(
    db: Database, dataset_id: int, positions: range, only: Collection[str] | None
) -> pa.Table:
    return _joined(_small_pieces(db, dataset_id, positions, only))


def large_pieces(db: Database, batch: Batch) -> Iterator[pa.Table]:
    start = 0
    for keys in pieces_of(open_table(db, str(batch.keys_blob))):
        yield _placed(batch, keys, start)
        start += len(keys)


def _small_pieces(
    db: Database, dataset_id: int, positions: range, only: Collection[str] | None
) -> Iterator[pa.Table]:
    query = select(*(getattr(BatchKey, name) for name in SCHEMA.names))
    query = query.where(BatchKey.dataset_id == dataset_id)
    # With both conditions, a planner might go through all positions to find a few ids.
    if only is None:
        query = query.where(BatchKey.position.between(positions.start, positions.stop - 1))
        query = query.execution_options(stream_results=True)
    with db.read() as session:
        for rows in among(session, query, BatchKey.id, only):
            keys = pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)
            found = keys["position"].to_numpy()
            yield keys.filter((positions.start <= found) & (found < positions.stop))


def _joined(parts: Iterable[pa.Table]) -> pa.Table:
    return _in_order(pa.concat_tables([SCHEMA.empty_table(), *parts]))


def _in_order(keys: pa.Table) -> pa.Table:
    order = arrivals(keys)
    return keys if (np.diff(order) > 0).all() else keys.take(np.argsort(order, kind="stable"))


def _placed(batch: Batch, keys: pa.Table, start: int = 0) -> pa.Table:
    places, ids = start + np.arange(len(keys)), with_assigned(keys["id"], batch.position, start)
    sources = batch.first_source + places if batch.values_blob else pa.nulls(len(keys), pa.int64())
    positions = np.full(len(keys), batch.position)
    return pa.table([positions, places, sources, ids, keys["label"]], schema=SCHEMA)
