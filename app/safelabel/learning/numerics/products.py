"""A product in which a row's last digits do not depend on the few rows beside it."""

from safelabel.learning.numerics.arrays import Floats

FEW_ROWS = 16


def times(rows: Floats, matrix: Floats) -> Floats:
    """BLAS sums in an order that depends on the shape, so few rows are multiplied one by one."""
    product: Floats = (rows[:, None] @ matrix)[:, 0] if 1 < len(rows) <= FEW_ROWS else rows @ matrix
    return product
