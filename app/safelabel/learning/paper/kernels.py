"""Kernels, and the functions that are sums of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.numerics.products import times

_ROWS_AT_ONCE = 2_000
_DISTANCE_SAMPLE = 5_000


@dataclass(frozen=True)
class Kernel:
    delta: float | None
    """The width of a Gaussian kernel. Without one the kernel is linear."""

    def __call__(self, rows: Floats, columns: Floats) -> Floats:
        if self.delta is None:
            return times(rows, columns.T)
        gram: Floats = np.exp(squared_distances(rows, columns) / (-2 * self.delta**2))
        return gram


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σ_i α_i k(x, x_i) + b."""

    kernel: Kernel
    support: Floats
    alpha: Floats
    intercept: Floats | None = None

    def __call__(self, features: Floats) -> Floats:
        outputs = in_chunks(
            lambda rows: times(self.kernel(rows, self.support), self.alpha), features
        )
        return outputs if self.intercept is None else outputs + self.intercept


def in_chunks(function: Callable[[Floats], Floats], features: Floats) -> Floats:
    """For a function that compares each row with every training row."""
    chunks = np.array_split(features, len(features) // _ROWS_AT_ONCE + 1)
    return np.concatenate([function(chunk) for chunk in chunks])


def principal_roots(gram: Floats) -> tuple[Floats, Floats]:
    """The roots of the eigenvalues that stand out from rounding, and their vectors."""
    spectrum, vectors = np.linalg.eigh(gram)
    floor = max(spectrum[-1] * len(gram) * np.finfo(float).eps, np.finfo(float).tiny)
    kept = spectrum >= min(floor, spectrum[-1])
    return np.sqrt(np.maximum(spectrum[kept], floor)), vectors[:, kept]


def mean_distance(features: Floats, seed: int) -> float:
    """Over all pairs of different rows, or of a sample of them in a large table."""
    if len(features) > _DISTANCE_SAMPLE:
        features = np.random.default_rng(seed).choice(features, _DISTANCE_SAMPLE, replace=False)
    pairs = len(features) * (len(features) - 1)
    return float(np.sqrt(squared_distances(features, features)).sum() / pairs) or 1.0
