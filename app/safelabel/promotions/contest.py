"""Two versions on the same labeled rows, less any whose labels either was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.access.schemas import Caller, Scope
from safelabel.datasets.snapshot import Keys, Snapshot, load_keys, load_keys_in_parts, load_values
from safelabel.db.engine import Database
from safelabel.errors import InvalidInputError
from safelabel.learning.evaluation.verdict import gain_interval
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.arrays import Bools
from safelabel.models.cache import LoadedVersion, ModelCache
from safelabel.models.service import find_version, load_version
from safelabel.predictions.inputs import from_values
from safelabel.predictions.service import predict
from safelabel.schemas import Contest
from safelabel.tabular.duplicates import count_distinct, row_codes
from safelabel.tabular.labels import class_named
from safelabel.tabular.roles import Roles
from safelabel.tabular.spelling import quote_some
from safelabel.tabular.values import conform

_JUDGE = Caller("promotion", frozenset({Scope.PREDICT}))
_LEAST_DISTINCT = 0.5
"""With fewer distinct rows among the labeled, equal values are no sign of the same row."""


@dataclass(frozen=True)
class _Labeled:
    """The labeled rows of a dataset."""

    snapshot: Snapshot
    keys: Keys
    values: pa.Table

    @classmethod
    def load(cls, db: Database, snapshot: Snapshot) -> Self:
        parts = (
            part.ids.filter(part.labels.is_valid()) for part in load_keys_in_parts(db, snapshot)
        )
        keys = load_keys(db, snapshot, only=[row for ids in parts for row in ids.to_pylist()])
        return cls(snapshot, keys, load_values(db, snapshot, keys))

    def as_read_by(self, version: LoadedVersion) -> pa.Table:
        encoder, schema = version.artifact.encoder, self.snapshot.table_schema
        own = {name: schema.column_named(name) for name in encoder.names}
        if missing := [name for name, column in own.items() if not column]:
            raise InvalidInputError(
                f"if_better_on: dataset {self.snapshot.name!r} has no column {quote_some(missing)}."
            )
        values = pa.table(
            {name: self.values[column.name] for name, column in own.items() if column}
        )
        values = conform([values], encoder.columns, encoder.notation)
        for name, unit in encoder.notation.units.items():
            if (column := own.get(name)) and schema.notation.units.get(column.name, unit) != unit:
                raise InvalidInputError(
                    f"if_better_on: {name!r} is not in the same unit as in the version's rows."
                )
        for name, length in encoder.notation.vector_lengths.items():
            if (column := own.get(name)) and schema.notation.vector_lengths.get(
                column.name, length
            ) != length:
                raise InvalidInputError(
                    f"if_better_on: the vectors of {name!r} need {length} numbers."
                )
        return values


@dataclass(frozen=True)
class Contestant:
    version: LoadedVersion
    trained_on: Snapshot

    @classmethod
    def load(cls, db: Database, cache: ModelCache, model: str, reference: str) -> Self:
        version = load_version(db, cache, model, reference)
        with db.read() as session:
            stored = find_version(session, model, str(version.number))
            return cls(version, Snapshot.model_validate(stored.snapshot))

    def has_seen(self, db: Database, test: _Labeled) -> Bools:
        """In another dataset an id may mean another row, so there the values tell."""
        training = _Labeled.load(db, self.trained_on)
        same_id = np.asarray(pc.is_in(test.keys.ids, training.keys.ids))
        both = pa.concat_tables([each.as_read_by(self.version) for each in (training, test)])
        codes = row_codes(both, self.version.artifact.encoder.columns)
        trained, tested = np.split(codes, [len(training.values)])
        values_tell = count_distinct(trained) >= _LEAST_DISTINCT * len(trained)
        is_own = test.snapshot.dataset_id == self.trained_on.dataset_id
        return np.asarray((same_id & is_own) | (np.isin(tested, trained) & (same_id | values_tell)))

    def is_right(self, test: _Labeled, rows: Bools) -> Bools:
        classes = list(self.version.artifact.header.classes)
        unseen = from_values(self.version.artifact, test.as_read_by(self.version).filter(rows))
        given = [label for part in predict(self.version, _JUDGE, unseen) for label in part.labels]
        truth = test.keys.labels.filter(rows).to_pylist()
        spelt = {label: class_named(label, classes) for label in set(truth)}
        return np.array([spelt[true] == label for true, label in zip(truth, given, strict=True)])


def compare(
    db: Database, challenger: Contestant, incumbent: Contestant, snapshot: Snapshot
) -> Contest:
    test = _Labeled.load(db, snapshot)
    if not len(test.keys.ids):
        raise InvalidInputError(f"if_better_on: dataset {snapshot.name!r} has no labels.")
    unseen = ~(challenger.has_seen(db, test) | incumbent.has_seen(db, test))
    if not unseen.any():
        raise InvalidInputError(
            f"if_better_on: one version or the other was trained on every label of "
            f"{snapshot.name!r}, so none is left to compare them on."
        )
    new, old = (each.is_right(test, unseen) for each in (challenger, incumbent))
    places = np.arange(len(unseen))
    roles = Roles.read(
        snapshot.table_schema, test.values, places.astype(np.uint64), test.keys.labeled()[1]
    )
    holdout = Holdout.of(places[:, None] + 0.0, roles.groups, roles.times).among(unseen)
    return Contest(
        dataset=snapshot.name,
        rows=len(new),
        left_out=len(unseen) - len(new),
        accuracy=new.mean(),
        previous_version=incumbent.version.number,
        previous_accuracy=old.mean(),
        gain_interval=gain_interval(new, old, holdout),
    )
