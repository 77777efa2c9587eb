"""Each row's nearest others, without comparing every pair of rows."""

from typing import Any

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.numerics.cells import Cells
from safelabel.learning.numerics.faiss_loader import load_faiss
from safelabel.learning.numerics.threads import Report, in_threads, no_report, slices

_EXACT_POINTS = 10_000
"""Up to here, comparing every pair is as quick as an index."""
_AT_ONCE = 2_048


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
        cells, order = Cells.divide(points)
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
