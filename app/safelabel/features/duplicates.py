"""Rows that are identical in every column that a model would use."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.arrays import Bools, Ints
from safelabel.features.cells import as_matrix
from safelabel.tables.names import category_key
from safelabel.tables.schema import Column

Codes = NDArray[np.uint64]

_RARELY = 0.05
"""Where fewer rows than this have a copy, a copy is taken for the row itself."""
_STANDARD_ERRORS = 3


def row_codes(values: pa.Table, columns: Sequence[Column]) -> Codes:
    """A 64-bit hash a row. Among a million rows, two differing ones share it once in 10⁷ tables."""
    codes = np.zeros(len(values), np.uint64)
    for column in columns:
        codes = _scramble(codes ^ _scramble(cell_codes(column, values[column.name])))
    return codes


def count_distinct(codes: Codes) -> int:
    # Sorting is many times faster than the hash table that np.unique uses for integers.
    return int(np.count_nonzero(np.diff(np.sort(codes)))) + bool(len(codes))


def are_same_rows(known: Codes, new: Codes, same_id: Ints) -> Bools:
    """Which new rows are known ones. `same_id` gives the known row with each one's id, or -1.

    Rows of a discrete table are often equal, and two files may both count their ids from 1. So
    values, with or without the id, tell only where they match more often than chance has it.
    """
    if not len(known):
        return np.zeros(len(new), dtype=bool)
    kinds, counts = np.unique(known, return_counts=True)
    place = kinds.searchsorted(new).clip(max=len(kinds) - 1)
    is_equal, has_id = kinds[place] == new, same_id >= 0
    # By Good and Turing, a new row has a copy as often as a known row has one among the others.
    recurring = counts[counts > 1].sum() / len(known)
    if recurring < _RARELY:
        return np.asarray(is_equal)

    same = has_id & (known[same_id] == new)
    by_chance = (counts[place] / len(known))[is_equal & has_id].sum()
    same &= same.sum() > by_chance + _STANDARD_ERRORS * np.sqrt(by_chance)
    if not (rest := (~same).sum()):
        return np.asarray(same)
    error = np.sqrt(recurring * (1 - recurring) * (1 / rest + 2 / len(known)))
    # Far fewer show that the known rows were entered twice, and are not discrete.
    is_chance = recurring / 2 <= is_equal[~same].mean() <= recurring + _STANDARD_ERRORS * error
    return np.asarray(same if is_chance else is_equal)


def conflicts(codes: Codes, labels: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The positions of each group of identical rows that has more than one label."""
    order = np.argsort(codes, kind="stable")
    codes, labels = codes[order], labels[order]
    clash = (codes[1:] == codes[:-1]) & (labels[1:] != labels[:-1])
    disputed = np.unique(codes[1:][clash])
    starts, ends = codes.searchsorted(disputed), codes.searchsorted(disputed, "right")
    groups = [order[start:end] for start, end in zip(starts, ends, strict=True)]
    return sorted(groups, key=lambda group: int(group[0]))


def cell_codes(column: Column, cells: pa.ChunkedArray) -> Codes:
    """Equal where the cells are."""
    if column.type == "number":
        # Adding zero turns -0.0 into 0.0.
        return np.asarray(cells.fill_null(np.inf).to_numpy() + 0.0).view(np.uint64)
    if column.type == "date":
        return np.asarray(cells.cast(pa.int64()).fill_null(-(2**63))).view(np.uint64)
    if column.type == "vector":
        return np.concatenate([np.zeros(0, np.uint64), *map(_vector_codes, cells.chunks)])
    spellings = cells.unique()
    levels = pa.array([category_key(cell or "") for cell in spellings.to_pylist()], pa.string())
    codes = pc.index_in(levels, levels).take(pc.index_in(cells, spellings))
    return np.asarray(codes).astype(np.uint64)


def _vector_codes(vectors: pa.Array) -> Codes:
    codes = np.zeros(len(vectors), np.uint64)
    if vectors.null_count < len(vectors):
        bits = as_matrix(vectors).view(np.uint32)
        weights = _scramble(np.arange(bits.shape[1], dtype=np.uint64))
        codes[np.asarray(vectors.is_valid())] = np.einsum("ij,j->i", bits, weights)
    return codes


def _scramble(codes: Codes) -> Codes:
    """A step of SplitMix64."""
    codes = codes + np.uint64(0x9E3779B97F4A7C15)
    codes = (codes ^ (codes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    codes = (codes ^ (codes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return codes ^ (codes >> np.uint64(31))
