"""Products and Euclidean distances, without the checks that would dominate a one-row prediction."""

import numpy as np

from safelabel.arrays import Floats

FEW_ROWS = 16


def stable_product(rows: Floats, matrix: Floats) -> Floats:
    """BLAS sums in an order that depends on the shape, so few rows are multiplied one by one."""
    if len(rows) > FEW_ROWS:
        return rows @ matrix
    return (np.ascontiguousarray(rows)[:, None] @ matrix)[:, 0]


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("...j,...j->...", rows, rows)
    return norms


def squared_distances(rows: Floats, others: Floats, other_norms: Floats | None = None) -> Floats:
    """(rows, others). Pass the squared norms of `others` when they are used again and again."""
    squared = stable_product(-2 * rows, others.T)
    squared += squared_norms(rows)[:, None]
    squared += squared_norms(others) if other_norms is None else other_norms
    np.maximum(squared, 0, out=squared)
    return squared
