"""Columns that would teach a model how the table was made, and not what its rows are."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import stats

from safelabel.tabular.schema import Column
from safelabel.tabular.spelling import name_words

_FEWEST_ROWS = 20
_NEARLY_ALL = 0.9
_MOST_REPEATS = 0.02
_ID_WORDS = {"id", "uid", "pk", "key", "no", "nr", "number", "idx", "index", "rowid", "rownames"}
_NEVER_BY_CHANCE = 1e-6
_RARE_AMONG_UNLABELED = 0.02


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
    return bool(step and (steps == step).mean() >= _NEARLY_ALL)


def _is_named_as_id(name: str, numbers: NDArray[np.float64]) -> bool:
    words = name_words(name)
    if numbers.min() < 0 or not words:
        return False
    # A price index or a wave number is a measurement.
    if words[-1] in ("index", "number") and len(words) > 1:
        return words[-2] in ("row", "record", "serial", "account", "order", "case", "customer")
    return words[-1] in _ID_WORDS or words[0] == "id"
