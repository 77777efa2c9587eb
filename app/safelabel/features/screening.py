"""Finding the columns that a model is better without: useless ones, ids, and those of labeling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import stats

from safelabel.arrays import Ints
from safelabel.features.categories import count_levels
from safelabel.features.cleaning import Placeholders, find_placeholders, without_placeholders
from safelabel.features.duplicates import cell_codes
from safelabel.features.text import shares_terms
from safelabel.tables.inference import files_note, names_files
from safelabel.tables.names import name_key, name_words, quote_some
from safelabel.tables.schema import Column, Schema

_EMPTY = "they have no values"
_CONSTANT = "they are the same in every row"
_UNIQUE = "they have a different word in nearly every row"
_WITH_LABEL = "only labeled rows have them, like a copy of the label or another leak"
_ID = "they count the rows, or are ids"
_NEARLY_ALL = 0.95
_FALSE_GAPS = 0.005
"""The chance that any of a table's columns is wrongly thought to have a telling gap."""

_FEWEST_ROWS = 20
_NEARLY_ALL_STEPS = 0.9
_MOST_REPEATS = 0.02
_ID_WORDS = {"id", "uid", "pk", "key", "no", "nr", "number", "idx", "index", "rowid", "rownames"}
_NEVER_BY_CHANCE = 1e-6
_RARE_AMONG_UNLABELED = 0.02


@dataclass(frozen=True)
class Screened:
    values: pa.Table
    """Without the placeholders."""
    placeholders: tuple[Placeholders, ...]
    columns: list[Column]
    """Those to learn from."""
    misleading: frozenset[str]
    gaps: frozenset[str]
    """The names of those whose empty cells go with some classes."""
    notes: list[str]
    leaks: list[str] = field(default_factory=list)
    """Those of the misleading that were made from the label."""


def screen(
    values: pa.Table,
    schema: Schema,
    labeled: NDArray[np.intp],
    labels: Ints,
    drawn_at: NDArray[np.intp] | None = None,
) -> Screened:
    """A random sample comes with its rows' places among all."""
    features = [column for column in schema.features if column.type != "ignore"]
    declared, suspects = schema.declared_by_key, defaultdict(list)
    numbers = (c.name for c in features if c.type == "number" and name_key(c.name) not in declared)
    placeholders = find_placeholders(values, numbers)
    values, on_placeholders = without_placeholders(values, placeholders)
    for column in features:
        if name_key(column.name) not in declared:
            if comes_with_label(values[column.name], labeled):
                suspects[_WITH_LABEL].append(column.name)
            elif is_id(column, values[column.name], drawn_at):
                suspects[_ID].append(column.name)
    misleading = frozenset(name for names in suspects.values() for name in names)
    others = [column for column in features if column.name not in misleading]
    gaps = _telling_gaps(values, others, labeled, labels)
    columns, notes = usable_columns(values, others, gaps)
    verdict = "Columns ignored because {why}: {names}. Declaring a column's type keeps it."
    if misleading and not columns:
        verdict = "Columns used for want of any other, though {why}: {names}. New rows may fail."
        misleading, (columns, notes) = frozenset[str](), usable_columns(values, features)
    notes += [verdict.format(why=why, names=quote_some(suspects[why], 10)) for why in suspects]
    return Screened(values, placeholders, columns, misleading, gaps, notes + on_placeholders)


def usable_columns(
    values: pa.Table, columns: Sequence[Column], gaps: frozenset[str] = frozenset()
) -> tuple[list[Column], list[str]]:
    """Those that can tell rows apart, by their values or their gaps, and notes on the others."""
    usable, useless = [], defaultdict(list)
    for column in columns:
        if column.type == "ignore":
            continue
        cells = values[column.name]
        reason = why_values_are_useless(column, cells)
        has_gap = column.name in gaps or (
            reason == _CONSTANT and cells.null_count and column.type != "vector"
        )
        if reason and not has_gap:
            useless[reason].append(column.name)
        else:
            usable.append(column)
    notes = [f"Columns ignored because {why}: {quote_some(useless[why], 10)}." for why in useless]
    worded = (column.name for column in columns if column.type in ("text", "category"))
    paths = [name for name in worded if names_files(values[name])]
    return usable, notes + ([files_note(paths)] if paths else [])


def _telling_gaps(
    values: pa.Table, columns: Sequence[Column], labeled: NDArray[np.intp], labels: Ints
) -> frozenset[str]:
    """A gap that falls at random is left out, since it would only make rows look unalike."""
    chances, classes = {}, np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(classes)
    for column in columns:
        if column.type == "vector" or not values[column.name].null_count or len(sizes) < 2:
            continue
        empty = np.bincount(classes, np.asarray(values[column.name].is_null())[labeled])
        if 0 < empty.sum() < len(classes):
            table = [empty, sizes - empty]
            chances[column.name] = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    return frozenset(name for name in chances if chances[name] * len(chances) < _FALSE_GAPS)


def why_values_are_useless(column: Column, cells: pa.ChunkedArray) -> str | None:
    n_values = len(cells) - cells.null_count
    if n_values == 0:
        return _EMPTY
    if column.type in ("number", "date"):
        return _CONSTANT if pc.equal(*pc.min_max(cells).values()).as_py() else None
    if column.type == "vector":
        codes = cell_codes(column, cells.drop_null())
        return _CONSTANT if (codes == codes[0]).all() else None
    n_distinct = pc.count_distinct(cells).as_py()
    is_unique = n_values > 4 and n_distinct > _NEARLY_ALL * n_values
    if is_unique and column.type == "category":
        return _UNIQUE
    if is_unique and column.type == "text" and not shares_terms(cells):
        return _UNIQUE
    return _CONSTANT if n_distinct < 100 and len(count_levels(cells)) == 1 else None


def is_id(column: Column, cells: pa.ChunkedArray, drawn_at: NDArray[np.intp] | None = None) -> bool:
    """Whether whole numbers count the rows, in any order, or are distinct and named as an id."""
    if column.type != "number" or len(cells) - cells.null_count < _FEWEST_ROWS:
        return False
    first = cells.drop_null()[:_FEWEST_ROWS].to_numpy()
    if (first % 1).any() or len(np.unique(first)) < _FEWEST_ROWS / 4:
        return False
    numbers = cells.drop_null().to_numpy()
    if (numbers % 1).any():
        return False
    steps, gaps, share = np.diff(numbers), np.diff(np.sort(numbers)), 1.0
    if drawn_at is not None:
        # A sample has few rows that were neighbours, and shows that share of repeats and of ones.
        steps = steps[np.diff(drawn_at[np.asarray(cells.is_valid())]) == 1]
        share = len(drawn_at) / (np.ptp(drawn_at) + 1)
    if len(steps) >= _FEWEST_ROWS - 1 and _steps_evenly(steps):
        return True
    if (gaps == 0).mean() > share * _MOST_REPEATS:
        return False
    return _is_named_as_id(column.name, numbers) or (gaps == 1).mean() > share * 2 / 3


def comes_with_label(cells: pa.ChunkedArray, labeled: NDArray[np.intp]) -> bool:
    """Whether labeled rows have a value here, and next to no others."""
    if not cells.null_count or len(labeled) == len(cells):
        return False
    has_value = np.asarray(cells.is_valid())
    n_values, n_ours = int(has_value.sum()), int(has_value[labeled].sum())
    n_unlabeled = len(cells) - len(labeled)
    if not n_ours or (n_values - n_ours) / n_unlabeled > _RARE_AMONG_UNLABELED * n_ours / len(
        labeled
    ):
        return False
    chance = stats.hypergeom.sf(n_ours - 1, len(cells), n_values, len(labeled))
    return bool(chance < _NEVER_BY_CHANCE or (n_values == n_ours == len(labeled) and chance < 0.01))


def _steps_evenly(steps: NDArray[np.float64]) -> bool:
    """A count may start again with each batch, or skip rows that were deleted."""
    step = np.median(steps)
    return bool(step and (steps == step).mean() >= _NEARLY_ALL_STEPS)


def _is_named_as_id(name: str, numbers: NDArray[np.float64]) -> bool:
    words = name_words(name)
    if numbers.min() < 0 or not words:
        return False
    # A price index or a wave number is a measurement.
    if words[-1] in ("index", "number") and len(words) > 1:
        return words[-2] in ("row", "record", "serial", "account", "order", "case", "customer")
    return words[-1] in _ID_WORDS or words[0] == "id"
