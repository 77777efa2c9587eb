"""Rows that are read as the service reads a file, by the same code."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from safelabel import frames
from safelabel.datasets.snapshot import Keys
from safelabel.errors import InvalidInputError
from safelabel.estimator.role_columns import RoleColumns
from safelabel.estimator.targets import Targets
from safelabel.extra_encoder import ExtraEncoder
from safelabel.jobs.loading import prepare_training_data
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.learning.contract import Prediction, Predictor, Scaling, TrainingSet
from safelabel.models.artifact import Artifact, Header
from safelabel.models.cache import LoadedVersion
from safelabel.predictions import offline
from safelabel.predictions.schemas import PredictOptions
from safelabel.sentences.encoder import LocalEncoders
from safelabel.tabular.batch import parse_batch
from safelabel.tabular.encoder import Encoder
from safelabel.tabular.expected import Expected
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import LabeledReadOptions
from safelabel.tabular.reader import read_table
from safelabel.tabular.schema import ColumnType, Schema
from safelabel.tabular.spelling import name_key

_LABEL = "(label)"
"""A name that no column of X is likely to have."""


@dataclass(frozen=True)
class Layout:
    """What a dataset's settings say."""

    id_column: str
    group_column: str | int | None
    time_column: str | int | None
    columns: Mapping[str, ColumnType]

    def schema(self, names: list[str]) -> Schema:
        roles = {role: self._named(role, names) for role in ("group_column", "time_column")}
        if unknown := self.columns.keys() - set(names):
            raise InvalidInputError(f"columns: X has no column {min(unknown)!r}.")
        return Schema(id_column=self.id_column, label_column=_LABEL, **roles).declare(self.columns)

    def _named(self, role: str, names: list[str]) -> Any:
        column = getattr(self, role)
        if column is None or column in names:
            return column
        if not isinstance(column, str) and -len(names) <= column < len(names):
            return names[column]
        raise InvalidInputError(f"{role}: X has no column {column!r}.")


@dataclass(frozen=True)
class TableReader:
    header: Header
    encoder: Encoder
    extra_encoder: ExtraEncoder | None
    encoders: LocalEncoders
    names: list[str]
    """Of X, for rows that come without any."""
    roles: list[str]

    def predict(self, predictor: Predictor, rows: Any) -> Prediction:
        artifact = Artifact(
            self.header, self.encoder, self.extra_encoder, predictor, KeptRows.none(), None
        )
        table = as_table(rows)
        if not has_names(rows):
            table = table.rename_columns(self._names_of(table.num_columns))
        version = LoadedVersion("estimator", 0, artifact, self.encoders)
        parts = [
            part.prediction for part in offline.predict(version, table, PredictOptions()).scored
        ]
        return Prediction(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Prediction))
        )

    def _names_of(self, width: int) -> list[str]:
        features = [name for name in self.names if name not in self.roles]
        if width not in (len(self.names), len(features)):
            raise InvalidInputError(f"X has {width} features, but the fit had {len(features)}.")
        return features if width == len(features) else self.names


def prepare(
    rows: Any,
    targets: Targets,
    layout: Layout,
    encoders: LocalEncoders,
    scaling: Scaling,
    seed: int,
) -> tuple[TableReader, Targets, TrainingSet, list[str]]:
    """With the warnings and notes that the service would give."""
    table = as_table(rows)
    schema = layout.schema(table.column_names)
    # A class has its place in the service by its name, and ties go to the earlier.
    names = np.array([str(name) for name in targets.classes.tolist()])
    targets = targets.with_classes_in(np.argsort(names))
    labels = pa.array(np.sort(names)[targets.labels], mask=targets.labels < 0)
    values, schema, warnings = _read(table, schema)
    if not np.array_equal(targets.rows, np.arange(len(values))):
        values = values.take(targets.rows)
    places, ids = np.arange(len(values)), pa.array(targets.rows).cast(pa.string())
    keys = Keys(ids, labels, places, places, np.zeros(len(values), dtype=bool))
    data = prepare_training_data(
        "X", schema, keys, lambda _: values, seed, scaling, sentences=encoders
    )
    columns = tuple(column.name for column in schema.columns)
    header = Header("auto", tuple(data.classes), schema.id_column, columns)
    roles = list(schema.roles.values())
    reader = TableReader(
        header, data.encoder, data.extra_encoder, encoders, table.column_names, roles
    )
    return reader, targets, data.training, warnings + data.notes


def is_table(rows: Any, roles: RoleColumns) -> bool:
    """Whether the columns have names, or cells other than numbers."""
    if has_names(rows):
        # The service matches names without regard to case, so it could not tell `x` from `X`.
        names = as_table(rows[:0]).column_names
        if len(set(map(name_key, names))) == len(names):
            return True
    if issparse(rows):
        return False
    cells = np.asarray(roles.drop(rows))
    if cells.dtype.kind not in "OUSTM":
        return False
    return cells.dtype.kind == "M" or any(isinstance(cell, str | date) for cell in cells.flat)


def has_names(rows: Any) -> bool:
    names = getattr(rows, "column_names", getattr(rows, "columns", ()))
    return len(names) > 0 and all(isinstance(name, str) for name in names)


def as_table(rows: Any) -> pa.Table:
    """As everywhere in scikit-learn, an index is no feature."""
    if frames.library_of(rows) == "pandas":
        rows = rows.reset_index(drop=True)
    if frames.library_of(rows) or isinstance(rows, pa.Table):
        return frames.as_table(rows)
    cells = np.array(rows, dtype=object).reshape(len(rows), -1)
    return pa.table({f"column_{at}": frames.as_array(each) for at, each in enumerate(cells.T, 1)})


def _read(table: pa.Table, schema: Schema) -> tuple[pa.Table, Schema, list[str]]:
    # Rows are known by their places here, so ids may repeat, as they do in a bootstrap sample.
    kept = [name_key(name) != name_key(schema.id_column) for name in table.column_names]
    table = table.select(np.flatnonzero(kept).tolist())
    table = table.append_column(schema.id_column, pa.array(np.arange(len(table))))
    table = table.append_column(_LABEL, pa.nulls(len(table), pa.string()))
    options, pieces = LabeledReadOptions(), list[pa.Table]()
    with closing(frames.opened(table)) as file:
        source = read_table(file, options, Limits(), Expected.of(schema))
    parsed = parse_batch(source, schema, options, None, pieces.append)
    if not pieces:
        raise InvalidInputError("X has no column to learn from.")
    return pa.concat_tables(pieces), parsed.schema, parsed.warnings
