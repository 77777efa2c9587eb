"""A product in which a row's last digits do not depend on the few rows beside it."""

import numpy as np

from safelabel.arrays import Floats

FEW_ROWS = 16


def times(rows: Floats, matrix: Floats) -> Floats:
    """BLAS sums in an order that depends on the shape, so few rows are multiplied one by one."""
    if len(rows) > FEW_ROWS:
        return rows @ matrix
    return (np.ascontiguousarray(rows)[:, None] @ matrix)[:, 0]
