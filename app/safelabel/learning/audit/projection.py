"""Rows on a plane."""

import numpy as np

from safelabel.arrays import Floats


def project(features: Floats) -> tuple[Floats, float]:
    """(k, 2) coordinates on the first two principal axes, and the share of variance they show."""
    from sklearn.utils.extmath import randomized_svd  # a second to import, and seldom needed

    centred = features - features.mean(axis=0)
    directions, lengths, _ = randomized_svd(centred, 2, random_state=0)
    plane = np.zeros((len(features), 2))
    plane[:, : len(lengths)] = directions * lengths
    return plane, min(float((plane**2).sum() / ((centred**2).sum() or 1)), 1.0)
