"""Euclidean distances, without the input checks that would dominate a one-row prediction."""

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.numerics.products import times


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("...j,...j->...", rows, rows)
    return norms


def squared_distances(rows: Floats, others: Floats, other_norms: Floats | None = None) -> Floats:
    """(rows, others). Pass the squared norms of `others` when they are used again and again."""
    squared = times(-2 * rows, others.T)
    squared += squared_norms(rows)[:, None]
    squared += squared_norms(others) if other_norms is None else other_norms
    np.maximum(squared, 0, out=squared)
    return squared
