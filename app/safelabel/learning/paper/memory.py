"""Estimates of the peak bytes of a fit, counted in matrices of 8-byte numbers."""

import os

from safelabel.learning.contract import Size
from safelabel.learning.paper.params import (
    LABELED_LANDMARKS,
    LAMBDAS,
    MAX_NEIGHBORS,
    MAX_ROWS,
    SEARCHED_ROWS,
    UNLABELED_LANDMARKS,
)

MAX_THREADS = min(os.cpu_count() or 1, 4)
"""Each thread holds matrices of its own."""


def kernel_over_labels(size: Size) -> int:
    return _with_the_table(size, 5 * size.labels**2)


def kernel_over_rows(size: Size) -> int:
    return _with_the_table(size, (3 + 2 * MAX_THREADS) * size.rows**2)


def grid_over_rows(size: Size, lambdas: int = len(LAMBDAS)) -> int:
    """The search holds an eigendecomposition, and labels × labels for every λ and fold."""
    if size.rows > MAX_ROWS:
        return _grid_over_landmarks(size)
    folds = (20 + 10 * lambdas) * size.labels**2 + 30 * lambdas * size.classes * size.rows
    return _with_the_table(size, 4 * size.rows**2 + MAX_THREADS * (6 * size.rows**2 + folds))


def _grid_over_landmarks(size: Size) -> int:
    """The largest of three stages: the fit, the twin's fit, and measuring the kernel's width."""
    rows, labels, classes = size.rows, size.labels, size.classes
    landmarks = min(labels, LABELED_LANDMARKS) + min(rows - labels, UNLABELED_LANDMARKS)
    searched = (SEARCHED_ROWS + labels) * (landmarks + 24 * classes)
    a_thread = 8 * landmarks**2 + searched + 6 * classes * rows
    # Its value at every landmark, in single precision, and the most edges that it may have.
    a_row = landmarks // 2 + 5 * MAX_NEIGHBORS
    fitting = rows * a_row + 6 * landmarks**2 + MAX_THREADS * a_thread + 3 * labels**2
    return _with_the_table(size, max(fitting, 5 * labels**2, 2 * MAX_ROWS**2))


def _with_the_table(size: Size, numbers: int) -> int:
    return 8 * (numbers + size.rows * (5 * size.features + 8 * size.classes))
