"""What a dataset holds, and what in it deserves a look before training."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.datasets import service as datasets
from safelabel.datasets.schemas import ColumnProfile, Conflict, LabeledShift, Profile
from safelabel.datasets.snapshot import Keys, load_keys, load_values
from safelabel.db.engine import Database
from safelabel.tabular import duplicates, screening
from safelabel.tabular.schema import Column
from safelabel.tabular.shift import measure_shift

_MOST_LISTED = 100
_MOST_IDS = 20


def describe(db: Database, name: str) -> Profile:
    snapshot = datasets.snapshot_of(db, name)
    keys = load_keys(db, snapshot)
    values, columns = load_values(db, snapshot, keys), snapshot.table_schema.columns
    labeled, labels = keys.labeled()
    screened = screening.screen(values, snapshot.table_schema, labeled, labels)
    used = screened.columns
    codes = duplicates.row_codes(values, used) if used else np.arange(len(keys.ids), dtype="u8")
    conflicts = duplicates.conflicts(codes[labeled], labels)
    shift = measure_shift(values, used, labeled)
    return Profile(
        **keys.counts().model_dump(),
        columns=[_column(column, values[column.name], column in used) for column in columns],
        duplicate_rows=len(codes) - duplicates.count_distinct(codes),
        conflicting_rows=sum(map(len, conflicts)),
        conflicts=[_conflict(keys, labeled[group]) for group in conflicts[:_MOST_LISTED]],
        labeled_shift=shift
        and LabeledShift(
            differs=shift.differs,
            auc=shift.auc,
            columns=shift.columns,
            ids=keys.ids.take(shift.isolated[:_MOST_LISTED]).to_pylist(),
        ),
        notes=screened.notes + screening.leak_notes(values, used, labeled, labels),
    )


def _column(column: Column, cells: pa.ChunkedArray, is_used: bool) -> ColumnProfile:
    codes = duplicates.cell_codes(column, cells.drop_null())
    return ColumnProfile(
        name=column.name,
        type=column.type,
        missing=cells.null_count / (len(cells) or 1),
        distinct=duplicates.count_distinct(codes),
        used=is_used,
    )


def _conflict(keys: Keys, rows: NDArray[np.intp]) -> Conflict:
    # One row of each label comes first, so that a long group still shows its disagreement.
    _, firsts = np.unique(keys.labels.take(rows).to_pylist(), return_index=True)
    shown = np.sort(np.r_[rows[firsts], np.delete(rows, firsts)][:_MOST_IDS])
    return Conflict(
        rows=len(rows),
        ids=keys.ids.take(shown).to_pylist(),
        labels=keys.labels.take(shown).to_pylist(),
    )
