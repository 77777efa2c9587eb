"""Linear maps of the scaled features, each of which gives its own distances."""

from dataclasses import dataclass, field

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.numerics.distances import times


@dataclass(frozen=True)
class View:
    matrix: Floats = field(default_factory=lambda: np.ones(1))
    """(d, k) to project on, or weights. By default the features are taken as they are."""

    def __call__(self, features: Floats) -> Floats:
        return features * self.matrix if self.matrix.ndim == 1 else times(features, self.matrix)


def relevance_view(points: Floats, targets: Floats, blocks: Ints) -> View:
    """Weight each block by how much more its class means differ than they would by chance."""
    count = len(points)
    centred = points - points.mean(axis=0)
    members = targets + 1 / targets.shape[1]
    sizes = members.sum(axis=0)
    present = sizes > 1e-9
    class_sums = members[:, present].T @ centred
    between = np.bincount(blocks, (class_sums**2 / sizes[present, None]).sum(axis=0))
    total = np.bincount(blocks, (centred**2).sum(axis=0))
    by_chance = total * (present.sum() - 1) / count
    floor = total.mean() / (2 * count) or 1.0
    relevance = np.maximum(between - by_chance, 0) + floor
    return View(np.sqrt(relevance / relevance.mean())[blocks])


def principal_views(sample: Floats, seed: int) -> tuple[View, View]:
    """Two views that favour directions in which many features vary together.

    The first keeps the principal axes that stand out from noise, by the Marchenko–Pastur edge.
    The second stretches every axis by its own deviation.
    """
    centred = sample - sample.mean(axis=0)
    variances, axes = _principal_axes(centred, seed)
    aspect = centred.shape[1] / len(centred)
    edge = centred.var(axis=0).mean() * (1 + np.sqrt(aspect)) ** 2
    strong = max(2, int((variances >= edge).sum()))
    stretched = np.cumsum(variances**2)
    kept = int(np.searchsorted(stretched, recipe.KEPT_VARIANCE * stretched[-1])) + 1
    stretch = np.sqrt(variances / (variances[0] or 1.0))
    return View(axes[:, :strong].copy()), View((axes * stretch)[:, :kept].copy())


def _principal_axes(centred: Floats, seed: int) -> tuple[Floats, Floats]:
    if centred.shape[1] <= recipe.EXACT_AXES:
        squares, axes = np.linalg.eigh(centred.T @ centred)
        squares, axes = squares[::-1].clip(0), axes[:, ::-1]
    else:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and seldom needed

        _, singular, rows = randomized_svd(centred, recipe.MOST_AXES, random_state=seed)
        squares, axes = singular**2, rows.T
    return squares[: recipe.MOST_AXES] / len(centred), axes[:, : recipe.MOST_AXES]
