"""Choosing a varied batch of rows whose labels would help most."""

import numpy as np

from safelabel.arrays import Bools, Floats
from safelabel.learning.numerics.distances import squared_distances, squared_norms


def suggest(features: Floats, margins: Floats, known: Bools, count: int) -> list[int]:
    """Pick rows one by one, each covering the most doubt that labels and earlier picks leave.

    A row covers its neighbours as far as it is close to them, and doubt falls as the margin grows.
    So an outlier, which covers only itself, is passed over, and so is a copy of an earlier pick.
    """
    open_rows = np.flatnonzero(~known)
    if len(open_rows) == 0:
        return []
    pool = features[open_rows]
    squared = squared_distances(features, pool, squared_norms(pool))
    to_label = squared[known].min(axis=0)
    reach = float(np.median(to_label)) or float(squared.mean()) or 1.0
    closeness = np.exp(-squared[open_rows] / reach).astype(np.float32)
    covered = np.exp(-to_label / reach).astype(np.float32)
    # The root keeps the batch near a fair sample. Labels from the boundary alone look like noise,
    # and would mislead a learner that chooses its kernels by held-out error.
    doubt = np.cbrt(1 - margins[open_rows])

    # Gains only fall, so a stale gain is a bound, and only the leader needs working out again.
    gains = np.maximum(closeness - covered, 0) @ doubt
    picks: list[int] = []
    while len(picks) < min(count, len(pool)):
        best = int(gains.argmax())
        gains[best] = np.maximum(closeness[best] - covered, 0) @ doubt
        if gains[best] >= gains.max():
            picks.append(int(open_rows[best]))
            covered = np.maximum(covered, closeness[best])
            gains[best] = -1
    return picks
