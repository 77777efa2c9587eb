"""Estimates of the peak bytes of a fit."""

from app.learning.contract import Size


def kernel_over_labels(size: Size) -> int:
    return 8 * (5 * size.labels**2 + _per_row(size) * size.rows)


def kernel_over_rows(size: Size) -> int:
    return 8 * (16 * size.rows**2 + _per_row(size) * size.rows)


def _per_row(size: Size) -> int:
    return 5 * size.features + 8 * size.classes
