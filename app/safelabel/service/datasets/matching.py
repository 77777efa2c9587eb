"""Whether rows of two tables are the same rows, when their ids alone cannot tell.

A real key names one thing wherever it turns up. A counter starts again in every file, so there
the values have to agree too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.features.duplicates import Codes, cell_codes, count_distinct, row_codes
from safelabel.service.datasets import batch_keys
from safelabel.service.datasets.snapshot import Snapshot, load_keys, load_values
from safelabel.service.db.engine import Database
from safelabel.tables.schema import Column

ROWS_COMPARED = 500

_COUNTED = r"^(?P<prefix>|.*\D)(?P<number>\d{1,18})$"
_LEAST_DENSITY = 0.5
"""A counter may have lost rows to a filter."""
_SHORTEST_RUN = 5
"""Fewer neighbouring numbers are a counter only if they begin where counting does."""


def is_counter(ids: pa.Array) -> bool:
    """Whether the ids count rows, in any order, and perhaps after a prefix as in `row-17`."""
    parts = pc.extract_regex(ids, _COUNTED).drop_null()
    if 2 * len(parts) <= len(ids):
        return False
    numbers = pc.struct_field(parts, "number").cast(pa.int64())
    table = pa.table({"prefix": pc.struct_field(parts, "prefix"), "n": numbers})
    runs = table.group_by("prefix").aggregate([("n", "min"), ("n", "max"), ("n", "count")])
    first, last, size = (runs[name].to_numpy() for name in ("n_min", "n_max", "n_count"))
    is_long = size >= np.where(first <= 1, 2, _SHORTEST_RUN)
    is_dense = size >= _LEAST_DENSITY * (last - first + 1)
    return bool(2 * size[is_long & is_dense].sum() > len(ids))


class Pair:
    """Two typed tables, compared in the columns that they share."""

    def __init__(self, old: pa.Table, new: pa.Table, columns: Sequence[Column]) -> None:
        held = {field.name: field.type for field in old.schema}
        self._columns = [c for c in columns if held.get(c.name) == new[c.name].type]
        self._n_old = len(old)
        both = {
            c.name: _rounded(pa.chunked_array(old[c.name].chunks + new[c.name].chunks))
            for c in self._columns
        }
        self._both = pa.table(both)

    def row_codes(self) -> tuple[Codes, Codes]:
        codes = row_codes(self._both, self._columns)
        return codes[: self._n_old], codes[self._n_old :]

    def share_equal(self, old: NDArray[np.intp], new: NDArray[np.intp]) -> NDArray[np.float64]:
        """Of the cells of each pair of rows."""
        equal = np.zeros(len(old))
        for codes, _ in self._cells(old, new):
            equal += np.equal(*np.split(codes, 2))
        return equal / max(len(self._columns), 1)

    def mostly_differ(self, old: NDArray[np.intp], new: NDArray[np.intp]) -> bool:
        """Whether in most columns these pairs of rows differ nearly as unrelated rows would.

        Plain shares would mislead: unrelated rows of a sparse table agree in most cells.
        """
        old, new = old[:ROWS_COMPARED], new[:ROWS_COMPARED]
        any_new = np.arange(min(len(self._both) - self._n_old, ROWS_COMPARED))
        n, votes = len(old), []
        for codes, is_filled in self._cells(old, np.r_[new, any_new]):
            before, after, others = np.split(codes, [n, 2 * n])
            both = is_filled[:n] & is_filled[n : 2 * n]
            before, after = before[both], after[both]
            if len(before) and (by_chance := (before[:, None] != others).mean()):
                votes.append((before != after).mean() > by_chance / 2)
        return 2 * sum(votes) > len(votes)

    def _cells(
        self, old: NDArray[np.intp], new: NDArray[np.intp]
    ) -> Iterator[tuple[Codes, NDArray[np.bool_]]]:
        """For each column, of the old rows and then the new: the codes, and which are filled."""
        for column in self._columns:
            cells = self._both[column.name].take(np.r_[old, self._n_old + new])
            yield cell_codes(column, cells), np.asarray(cells.is_valid())


@dataclass(frozen=True)
class Counterparts:
    """The rows of an `old` dataset that a `new` one has too, by id or else by their values."""

    old_ids: pa.Array
    new_ids: pa.Array
    values: Pair

    @classmethod
    def between(cls, db: Database, old: Snapshot, new: Snapshot) -> "Counterparts":
        old_keys, new_keys = (load_keys(db, each, with_excluded=True) for each in (old, new))
        values = Pair(
            load_values(db, old, old_keys), load_values(db, new, new_keys), new.table_schema.columns
        )
        return cls(old_keys.ids, new_keys.ids, values)

    @cached_property
    def ids_agree(self) -> bool:
        """Whether an id means the same row in both."""
        return not (self._are_counted and self.values.mostly_differ(*self._same_id))

    def table(self) -> pa.Table:
        """The `old` and the `new` id of each row that both have."""
        partners = np.full(len(self.old_ids), -1)
        old, new = self._same_id
        old_codes, new_codes = self.values.row_codes()
        if self._are_counted and len(old_codes):
            is_sure = old_codes[old] == new_codes[new]
        else:
            is_sure = np.full(len(old), not self._are_counted)
        partners[old[is_sure]] = new[is_sure]
        if len(old_codes) and (self._are_counted or _are_telling(old_codes)):
            _pair_equal(partners, old_codes, new_codes)
        if self.ids_agree:
            # Corrected rows. An id that we assigned is only a place in a file, and proves less.
            is_open = (partners[old] < 0) & ~np.isin(new, partners)
            old, new = old[is_open], new[is_open]
            is_given = ~np.asarray(batch_keys.are_assigned(self.old_ids.take(old)))
            is_same = is_given | (self.values.share_equal(old, new) > 0.5)
            partners[old[is_same]] = new[is_same]
        found = np.flatnonzero(partners >= 0)
        return pa.table(
            {"old": self.old_ids.take(found), "new": self.new_ids.take(partners[found])}
        )

    @cached_property
    def _are_counted(self) -> bool:
        return is_counter(self.old_ids) or is_counter(self.new_ids)

    @cached_property
    def _same_id(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        places = pc.index_in(self.old_ids, self.new_ids)
        return np.flatnonzero(places.is_valid()), places.drop_null().to_numpy().astype(np.intp)


def _are_telling(codes: Codes) -> bool:
    """Where many rows are alike, equal values under two real keys are two things."""
    return 2 * count_distinct(codes) >= len(codes)


def _pair_equal(partners: NDArray[np.intp], old_codes: Codes, new_codes: Codes) -> None:
    """Give rows without a partner a free row with the same values. Copies pair off in order."""
    old = np.flatnonzero(partners < 0)
    new = np.setdiff1d(np.arange(len(new_codes)), partners)
    old = old[np.argsort(old_codes[old], kind="stable")]
    new = new[np.argsort(new_codes[new], kind="stable")]
    wanted, offered = old_codes[old], new_codes[new]
    places = offered.searchsorted(wanted) + np.arange(len(old)) - wanted.searchsorted(wanted)
    is_found = places < offered.searchsorted(wanted, "right")
    partners[old[is_found]] = new[places[is_found]]


def _rounded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers lose their last digits on the way through another tool."""
    if cells.type != pa.float64():
        return cells
    return cells.cast(pa.float32(), safe=False).cast(pa.float64())
