"""Reading a dataset back: its rows, by the page or as a file, and their profile."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.features import duplicates, screening
from safelabel.features.leaks import without_leaks
from safelabel.features.shift import measure_shift
from safelabel.model.keys import Keys
from safelabel.model.tasks import conflicts_among, kinds_of, strata_of
from safelabel.schemas.datasets import (
    ColumnProfile,
    Conflict,
    LabeledShift,
    Profile,
    RowFilter,
    RowPage,
)
from safelabel.service.datasets import batch_values, catalog
from safelabel.service.datasets.review_effects import load_effects
from safelabel.service.datasets.snapshot import Snapshot, load_keys, load_keys_in_order, load_values
from safelabel.service.db.engine import Database
from safelabel.settings import MEGABYTE
from safelabel.tables.export import FileFormat, export
from safelabel.tables.schema import Column
from safelabel.tables.targets import typed
from safelabel.tables.values import as_json_rows

_FIRST_ROWS = 100
"""They show how large rows are, and so how many make `_BYTES_AT_ONCE`."""
_BYTES_AT_ONCE = 16 * MEGABYTE
_SPARE_ROWS = 200
"""Beyond a page's own, for those that are excluded or were sent again."""

_MOST_LISTED = 100
_MOST_IDS = 20


def page(db: Database, name: str, wanted: RowFilter) -> RowPage:
    """A page of large rows is cut short. Its cursor outlasts new batches and reviews."""
    snapshot = catalog.snapshot_of(db, name)
    items: list[dict[str, Any]] = []
    n_bytes = 0
    for arrivals, part in _parts(db, snapshot, wanted, is_paged=True):
        room = wanted.limit - len(items) if n_bytes < _BYTES_AT_ONCE / 2 else 0
        items += as_json_rows(part[:room])
        if len(part) > room:
            return RowPage(items=items, next=str(arrivals[room]))
        n_bytes += part.nbytes
    return RowPage(items=items, next=None)


def as_file(db: Database, name: str, wanted: RowFilter, kind: FileFormat) -> Iterator[bytes]:
    snapshot = catalog.snapshot_of(db, name)
    schema = _read(db, snapshot, load_keys(db, snapshot, only=()), range(0)).schema
    return export(schema, (part for _, part in _parts(db, snapshot, wanted, is_paged=False)), kind)


def _parts(
    db: Database, snapshot: Snapshot, wanted: RowFilter, *, is_paged: bool
) -> Iterator[tuple[NDArray[np.intp], pa.Table]]:
    """The wanted rows in order, with their arrivals."""
    size = _FIRST_ROWS
    for keys in _keys(db, snapshot, wanted, is_paged):
        rows = range(len(keys.ids))
        while rows:
            part = _read(db, snapshot, keys, rows[:size])
            is_found = _have(part, wanted.search) if wanted.search else np.ones(len(part), bool)
            yield keys.arrivals[rows.start :][: len(part)][is_found], part.filter(is_found)
            rows, size = rows[size:], 1 + len(part) * _BYTES_AT_ONCE // part.nbytes


def _keys(db: Database, snapshot: Snapshot, wanted: RowFilter, is_paged: bool) -> Iterator[Keys]:
    only, start = None if wanted.id is None else [wanted.id], int(wanted.cursor or 0) * is_paged
    if wanted.excluded:
        effects = load_effects(db, snapshot.dataset_id, snapshot.last_review, only)
        only = [row for row, effect in effects.items() if effect.excluded]
    if only is not None:
        return iter(
            [load_keys(db, snapshot, with_excluded=wanted.excluded, only=only).since(start)]
        )
    return load_keys_in_order(db, snapshot, start, (wanted.limit + _SPARE_ROWS) * is_paged)


def _have(rows: pa.Table, piece: str) -> NDArray[np.bool_]:
    texts = (cells for cells in rows.columns if cells.type == pa.string())
    matches = (pc.match_substring(cells, piece, ignore_case=True) for cells in texts)
    return np.asarray(np.any([each.fill_null(False) for each in matches], axis=0))


def _read(db: Database, snapshot: Snapshot, keys: Keys, rows: range) -> pa.Table:
    schema, places = snapshot.table_schema, np.arange(rows.start, rows.stop)
    values = batch_values.read(db, snapshot.dataset_id, schema, keys.sources[places])
    # Deleting a batch moves the later values, which would then go out under the wrong ids.
    with db.read() as session:
        snapshot.require_intact(catalog.find(session, snapshot.name))
    return pa.table(
        [keys.ids.take(places), *values.columns, typed(keys.labels.take(places), schema.task)],
        [schema.id_column, *values.column_names, schema.label_column],
    )


def profile(db: Database, name: str) -> Profile:
    snapshot = catalog.snapshot_of(db, name)
    keys = load_keys(db, snapshot)
    values, columns = load_values(db, snapshot, keys), snapshot.table_schema.columns
    labeled = keys.labeled
    screened = screening.screen(values, snapshot.table_schema, labeled, strata_of(keys))
    screened = without_leaks(screened, snapshot.table_schema, labeled, kinds_of(keys))
    used = screened.columns
    codes = duplicates.row_codes(values, used) if used else np.arange(len(keys.ids), dtype="u8")
    conflicts = conflicts_among(keys, codes[labeled])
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
        notes=screened.notes,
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
        labels=typed(keys.labels.take(shown), keys.task).to_pylist(),
    )
