"""Why a snapshot cannot be learned from, found without loading it."""

import pyarrow as pa

from safelabel.datasets.counting import count
from safelabel.datasets.snapshot import Snapshot, load_first_rows, load_values
from safelabel.db.engine import Database
from safelabel.errors import InvalidInputError
from safelabel.jobs.dividing import keys_to_fit
from safelabel.jobs.extent import Extent
from safelabel.learning.contract import Streaming
from safelabel.tabular.schema import Column, Schema
from safelabel.tabular.screening import usable_columns

_FEWEST_LABELS_TO_JUDGE = 10
_MOST_CLASSES_PER_LABEL = 0.8


def require_trainable(
    db: Database, snapshot: Snapshot, streaming: Streaming | None = None
) -> Extent:
    counts, dataset = count(db, snapshot), f"Dataset {snapshot.name!r}"
    if counts.rows == 0:
        cause = "Reviews have excluded them all." if counts.excluded else "Send it a batch first."
        raise InvalidInputError(f"{dataset} has no rows. {cause}")
    label_column = snapshot.table_schema.label_column
    if counts.labeled == 0:
        raise InvalidInputError(
            f"{dataset} has no labels in its label column, {label_column!r}, and no annotations."
        )
    if len(counts.classes) == 1:
        raise InvalidInputError(
            f"{dataset} has only one class, {next(iter(counts.classes))!r}. Training needs two."
        )
    if (
        counts.labeled >= _FEWEST_LABELS_TO_JUDGE
        and len(counts.classes) > _MOST_CLASSES_PER_LABEL * counts.labeled
    ):
        raise InvalidInputError(
            f"{dataset} has {len(counts.classes)} classes among {counts.labeled} labels: nearly "
            f"every label is different. Does {label_column!r} hold ids or measurements?"
        )
    # Nearly always the first rows show a usable column, and the rest need not be read.
    first, keys = load_first_rows(db, snapshot)
    still_there = first.take(keys.sources[keys.sources < len(first)])
    if not usable_columns(still_there, snapshot.table_schema.features)[0]:
        values = load_values(db, snapshot, keys_to_fit(db, snapshot, streaming, seed=0))
        require_usable(values, snapshot.table_schema, snapshot.name)
    return Extent.of(snapshot, counts, keys, first, streaming)


def require_usable(
    values: pa.Table, schema: Schema, dataset: str
) -> tuple[list[Column], list[str]]:
    columns, notes = usable_columns(values, schema.features)
    if not columns:
        reasons = " ".join(notes) or "Each is empty or declared `ignore`."
        raise InvalidInputError(f"Dataset {dataset!r} has no usable column. {reasons}")
    return columns, notes
