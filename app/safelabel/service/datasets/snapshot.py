"""A dataset as it was at one moment, and its rows once later batches, votes and reviews apply."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy import select

from safelabel.errors import ConflictError
from safelabel.model.keys import Keys
from safelabel.service.datasets import batch_keys, batch_values
from safelabel.service.datasets.review_effects import Effect, apply_effects, load_effects
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import among
from safelabel.service.db.tables import Annotation, Dataset
from safelabel.service.regrouping import GROUP_ROWS, regrouped
from safelabel.tables.annotations import LABEL_COLUMN
from safelabel.tables.schema import Schema


class Mark(NamedTuple):
    """Batches, reviews and annotations are appended, so the last of each fixes the rows."""

    position: int
    review: int
    annotation: int


class Snapshot(BaseModel):
    dataset_id: int
    name: str
    table_schema: Schema
    last_position: int
    last_review: int
    last_annotation: int = 0
    last_pair: int = 0
    stored_rows: int
    """With those that were replaced or excluded since."""
    rewrites: int = 0
    overruling_through: int = 2**31

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            dataset_id=dataset.id,
            name=dataset.name,
            table_schema=Schema.model_validate(dataset.schema),
            last_position=dataset.last_position,
            last_review=dataset.last_review,
            last_annotation=dataset.last_annotation,
            last_pair=dataset.last_pair,
            stored_rows=dataset.stored_rows,
            rewrites=dataset.rewrites,
            overruling_through=dataset.overruling_through,
        )

    @property
    def mark(self) -> Mark:
        return Mark(self.last_position, self.last_review, self.last_annotation)

    def at(self, mark: Mark) -> Self:
        return self.model_copy(update={f"last_{name}": at for name, at in mark._asdict().items()})

    def is_intact(self, dataset: Dataset) -> bool:
        """Whether the dataset has at most been added to since."""
        return (dataset.id, dataset.rewrites) == (self.dataset_id, self.rewrites)

    def require_intact(self, dataset: Dataset) -> None:
        if not self.is_intact(dataset):
            raise ConflictError(f"Rows of {self.name!r} were deleted meanwhile. Try again.")


def load_keys(
    db: Database,
    snapshot: Snapshot,
    *,
    with_excluded: bool = False,
    only: Collection[str] | None = None,
    without: Collection[int] = (),
) -> Keys:
    """Of every row, or `only` of those with these ids, which costs no more as batches add up.

    The reviews with the numbers in `without` count as undone.
    """
    dataset_id = snapshot.dataset_id
    return _standing(
        snapshot,
        batch_keys.read(db, dataset_id, range(snapshot.last_position + 1), only),
        load_effects(db, dataset_id, snapshot.last_review, only, without),
        standing_votes(db, dataset_id, snapshot.last_annotation, only),
        with_excluded,
    )


def load_keys_in_parts(
    db: Database, snapshot: Snapshot, *, with_excluded: bool = False
) -> Iterator[Keys]:
    """Every row once, in parts whose size does not grow with the dataset."""
    dataset_id, positions = snapshot.dataset_id, range(snapshot.last_position + 1)
    effects = load_effects(db, dataset_id, snapshot.last_review)
    votes = standing_votes(db, dataset_id, snapshot.last_annotation)
    for keys in batch_keys.read_in_parts(db, dataset_id, positions, snapshot.stored_rows):
        yield _standing(snapshot, keys, effects, votes, with_excluded)


def load_keys_in_order(
    db: Database, snapshot: Snapshot, start: int, expected: int
) -> Iterator[Keys]:
    """As `load_keys_in_parts`, in the rows' order, from the arrival `start` on.

    The first `expected` rows come cheaply. For any more, all are put in order on disk.
    """
    dataset_id = snapshot.dataset_id
    if expected:
        next_up = batch_keys.read_from(db, dataset_id, snapshot.last_position, start, expected)
        keys = load_keys(db, snapshot, only=next_up["id"].unique().to_pylist())
        yield keys.since(start)
        if len(next_up) < expected:
            return
        start = int(batch_keys.arrivals(next_up)[-1]) + 1
    number = batch_keys.numbering(db, dataset_id)
    parts = (keys.since(start).as_table() for keys in load_keys_in_parts(db, snapshot))
    for group in regrouped(parts, lambda part: number(part["arrivals"].to_numpy()) // GROUP_ROWS):
        yield Keys.of_table(group.sort_by("arrivals"), snapshot.table_schema.task)


def _standing(
    snapshot: Snapshot,
    keys: pa.Table,
    effects: dict[str, Effect],
    standing: list[tuple[str, str, str]],
    with_excluded: bool,
) -> Keys:
    encoded = keys["id"].combine_chunks().dictionary_encode()
    row, n_rows = encoded.indices.to_numpy(), len(encoded.dictionary)
    givers = np.where(batch_keys.gives_label(keys), np.arange(len(row)), -1)
    label_source = _largest_of_each(row, givers, n_rows)
    value_source = _largest_of_each(row, keys["source"].fill_null(-1).to_numpy(), n_rows)
    # A label can outlive its row, when the batch that brought the row was deleted.
    exists = value_source >= 0
    given = keys["label"].take(pa.array(label_source, mask=label_source < 0).filter(exists))
    given = given.combine_chunks()
    ids = encoded.dictionary.filter(exists)
    labels, confirmed, excluded = apply_effects(
        effects, ids, given, keys, snapshot.overruling_through
    )
    kept = ~excluded | with_excluded
    ids, labels, confirmed, votes = ids.filter(kept), labels.filter(kept), confirmed[kept], None
    if standing:
        votes = tabulate_votes(standing, ids, pc.if_else(confirmed, given.filter(kept), labels))
        labels = with_majorities(votes, labels, confirmed)
    firsts = np.diff(np.maximum.accumulate(row), prepend=-1) > 0
    sources, arrivals = value_source[exists][kept], batch_keys.arrivals(keys)[firsts][exists][kept]
    return Keys(
        ids,
        labels,
        sources,
        arrivals,
        confirmed,
        int((~kept).sum()),
        votes,
        task=snapshot.table_schema.task,
    )


def load_values(
    db: Database, snapshot: Snapshot, keys: Keys, progress: Callable[[float], None] = lambda _: None
) -> pa.Table:
    """The typed values of the rows of `keys`, in their order."""
    return batch_values.read(db, snapshot.dataset_id, snapshot.table_schema, keys.sources, progress)


def load_at(db: Database, snapshot: Snapshot, sources: Sequence[int]) -> pa.Table:
    """The typed values at some of `Keys.sources`."""
    places = np.asarray(sources, np.intp)
    return batch_values.read(db, snapshot.dataset_id, snapshot.table_schema, places)


def load_first_rows(db: Database, snapshot: Snapshot) -> tuple[pa.Table, Keys]:
    """The first values that were stored, and the keys of the rows that they came with."""
    dataset_id, schema = snapshot.dataset_id, snapshot.table_schema
    values, position = batch_values.read_first(db, dataset_id, snapshot.last_position, schema)
    ids = [
        row_id
        for keys in batch_keys.pieces(db, dataset_id, range(position + 1))
        for row_id in keys["id"].filter(pc.less(keys["source"], len(values))).to_pylist()
    ]
    return values, load_keys(db, snapshot, only=ids)


def _largest_of_each(
    rows: NDArray[np.intp], numbers: NDArray[np.intp], n_rows: int
) -> NDArray[np.intp]:
    largest = np.full(n_rows, -1)
    np.maximum.at(largest, rows, numbers)
    return largest


def standing_votes(
    db: Database, dataset_id: int, last_annotation: int, only: Collection[str] | None = None
) -> list[tuple[str, str, str]]:
    """Each annotator's last word on each row, as (id, annotator, label)."""
    if not last_annotation:
        return []
    query = select(Annotation.number, Annotation.id, Annotation.annotator, Annotation.label)
    with db.read() as session:
        its = query.where(Annotation.dataset_id == dataset_id)
        parts = among(session, its, Annotation.id, only)
        votes = sorted(tuple(row) for part in parts for row in part if row[0] <= last_annotation)
    last = {(row, who): label for _, row, who, label in votes}
    return [(row, who, label) for (row, who), label in last.items() if label is not None]


def tabulate_votes(votes: list[tuple[str, str, str]], ids: pa.Array, labels: pa.Array) -> pa.Table:
    """With the label column's, and with the position of each vote's `row` among `ids`."""
    voted, annotators, classes = (pa.array(each) for each in zip(*votes, strict=True))
    given = np.flatnonzero(labels.is_valid())
    rows = pa.concat_arrays([pa.array(given, pa.int32()), pc.index_in(voted, ids)])
    return pa.table(
        {
            "row": rows,
            "annotator": pa.concat_arrays([pa.repeat(LABEL_COLUMN, len(given)), annotators]),
            "label": pa.concat_arrays([labels.drop_null(), classes]),
        }
    ).filter(rows.is_valid())


def with_majorities(votes: pa.Table, labels: pa.Array, confirmed: NDArray[np.bool_]) -> pa.Array:
    """A tie goes to the earlier vote, and a reviewer's label stays."""
    numbered = votes.append_column("number", pa.array(np.arange(len(votes))))
    tally = numbered.group_by(["row", "label"]).aggregate([("number", "count"), ("number", "min")])
    order = [("row", "ascending"), ("number_count", "descending"), ("number_min", "ascending")]
    tally = tally.sort_by(order)
    rows, first = np.unique(tally["row"].to_numpy(), return_index=True)
    replaced = np.isin(np.arange(len(labels)), rows) & ~confirmed
    leading = tally["label"].take(first[~confirmed[rows]]).combine_chunks()
    return pc.replace_with_mask(labels, pa.array(replaced), leading)
