"""A snapshot as something to learn from, or the reason why it is not."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.schemas import Counts
from app.datasets.snapshot import Snapshot, load_keys, load_values
from app.db.engine import Database
from app.errors import InvalidInputError
from app.learning.contract import TrainingSet
from app.tabular.encoder import Encoder, usable_columns

_FEWEST_LABELS_TO_JUDGE = 10
_MOST_CLASSES_PER_LABEL = 0.8


@dataclass(frozen=True)
class TrainingData:
    ids: pa.Array
    classes: list[str]
    encoder: Encoder
    training: TrainingSet
    notes: list[str]
    """Sentences for the user about the table."""


def require_trainable(db: Database, snapshot: Snapshot) -> Counts:
    keys = load_keys(db, snapshot)
    counts, dataset = keys.counts(), f"Dataset {snapshot.name!r}"
    if counts.rows == 0:
        raise InvalidInputError(f"{dataset} has no rows. Send it a batch first.")
    label_column = snapshot.table_schema.label_column
    if counts.labeled == 0:
        raise InvalidInputError(f"{dataset} has no labels in its label column, {label_column!r}.")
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
    if not usable_columns(load_values(db, snapshot, keys), snapshot.table_schema):
        raise InvalidInputError(
            f"{dataset} has no usable column: each is ignored, empty, constant, "
            "or a different word in every row."
        )
    return counts


def load_training_data(db: Database, snapshot: Snapshot, seed: int) -> TrainingData:
    keys = load_keys(db, snapshot)
    values = load_values(db, snapshot, keys)
    encoder = Encoder.fit(values, snapshot.table_schema)
    classes = list(keys.counts().classes)
    training = TrainingSet(
        features=encoder.encode(values).features,
        blocks=encoder.blocks,
        labeled=np.flatnonzero(keys.labels.is_valid()),
        labels=pc.index_in(keys.labels.drop_null(), pa.array(classes)).to_numpy().astype(np.intp),
    )
    return TrainingData(keys.ids, classes, encoder, training, [])
