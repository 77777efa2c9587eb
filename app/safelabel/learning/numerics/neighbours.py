"""Finding each row's nearest others without comparing every pair, by faiss."""

import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_info

from safelabel.arrays import Floats, Ints
from safelabel.threads import Report, in_threads, no_report, slices

_SETTING = "OPENBLAS_CORETYPE"
_BLAS_KERNELS = {
    **dict.fromkeys(("SkylakeX", "Cooperlake", "SapphireRapids"), "SkylakeX"),
    **dict.fromkeys(("Haswell", "Zen"), "Haswell"),
}
_MULTIPLIED_FROM = 2**14
"""Values in the rows of one search. Below its own threshold of 128,000, which suits many threads,
faiss compares one pair at a time. On one thread that takes three times as long."""

_CELLS_PER_ROOT, _ROUNDS, _SEARCHED = 4, 5, 12
"""4√n cells, as faiss advises. Twelve hold over 95% of true neighbours, however rough the cells."""

_EXACT_POINTS = 10_000
"""Up to here, comparing every pair is as quick as an index."""
_AT_ONCE = 2_048


@cache
def load_faiss() -> ModuleType:
    faiss = _import_with_numpy_kernels()
    threshold = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = min(threshold, _MULTIPLIED_FROM)
    return faiss


def _import_with_numpy_kernels() -> ModuleType:
    """Those that NumPy's OpenBLAS chose for this processor.

    faiss's wheel brings an old OpenBLAS, which takes a processor that it does not know for one
    from 2004, and then multiplies several times slower.
    """
    chosen = (library.get("architecture") for library in threadpool_info())
    kernels = next((_BLAS_KERNELS[name] for name in chosen if name in _BLAS_KERNELS), None)
    if kernels is None or _SETTING in os.environ:
        return import_module("faiss")
    os.environ[_SETTING] = kernels
    try:
        return import_module("faiss")
    finally:
        os.environ.pop(_SETTING, None)


@dataclass(frozen=True)
class InvertedFile:
    """Many nodes divided up, so that a search for neighbours reads only a few of them."""

    centres: Floats
    sizes: Ints
    """The nodes are kept cell by cell, and no cell is empty."""
    searched: int

    @classmethod
    def divide(cls, nodes: Floats, searched: int = _SEARCHED) -> tuple[Self, Ints]:
        """The cells, and the order in which they keep the nodes."""
        faiss = load_faiss()
        count = int(_CELLS_PER_ROOT * np.sqrt(len(nodes)))
        means = faiss.Kmeans(nodes.shape[1], count, niter=_ROUNDS, min_points_per_centroid=1)
        means.train(nodes)
        home = means.assign(nodes)[1]
        occupied, sizes = np.unique(home, return_counts=True)
        cells = cls(np.asarray(means.centroids)[occupied], sizes, searched)
        return cells, np.argsort(home, kind="stable")

    def index(self, nodes: Floats, neighbours: int) -> Any:
        """A faiss inverted file that always finds that many."""
        faiss = load_faiss()
        from faiss.contrib.ivf_tools import add_preassigned

        count, width = self.centres.shape
        centres = faiss.IndexFlatL2(width)
        centres.add(self.centres)
        index = faiss.IndexIVFFlat(centres, width, count)
        add_preassigned(index, nodes, np.repeat(np.arange(count), self.sizes))
        index.nprobe = max(self.searched, neighbours)
        return index


def nearest_rows(features: Floats, count: int, report: Report = no_report) -> Ints:
    """(n, count), nearest first. The copies of a row are searched for once, as they can be many."""
    points = _in_single_precision(features)
    as_bytes = points.view(np.dtype((np.void, points.strides[0]))).ravel()
    _, first, point_of, copies = np.unique(as_bytes, True, True, True)
    # One more, since a row finds itself.
    nearest = _nearest_points(points[first], min(count + 1, len(first)), report)
    found = _rows_at(nearest, point_of, copies, count + 1)[point_of]
    spare = found == np.arange(len(found))[:, None]
    spare[:, -1] |= ~spare.any(axis=1)
    others: Ints = found[~spare].reshape(-1, count)
    return others


def _in_single_precision(features: Floats) -> Floats:
    """Centred and shrunk first, so that no unit or offset costs digits."""
    centred = features - np.median(features, axis=0)
    centred /= np.abs(centred).max() or 1.0
    return centred.astype(np.float32, order="C")


def _nearest_points(points: Floats, count: int, report: Report) -> Ints:
    index: Any
    if len(points) > _EXACT_POINTS:
        cells, order = InvertedFile.divide(points)
        index = cells.index(points := points[order], count)
    else:
        index, order = load_faiss().IndexFlatL2(points.shape[1]), np.arange(len(points))
        index.add(points)
    found = in_threads(
        lambda part: index.search(points[part], count)[1], slices(len(points), _AT_ONCE), report
    )
    nearest = np.empty((len(points), count), dtype=np.intp)
    nearest[order] = order[np.concatenate(found)]
    return nearest


def _rows_at(nearest: Ints, point_of: Ints, copies: Ints, count: int) -> Ints:
    """(points, count) the first rows that lie at each point's nearest points."""
    reached = np.minimum(copies[nearest].cumsum(axis=1), count)
    taken = np.diff(reached, prepend=0).ravel()
    which_copy = np.arange(taken.sum()) - np.repeat(taken.cumsum() - taken, taken)
    first_copy = np.repeat((copies.cumsum() - copies)[nearest].ravel(), taken)
    rows: Ints = np.argsort(point_of, kind="stable")[first_copy + which_copy]
    return rows.reshape(-1, count)
