"""What the count of labels in a class allows."""

import numpy as np

from safelabel.arrays import Floats, Ints


def commonness(labels: Ints) -> Floats:
    """(c,) 1 for a class with at least half of an even share, and in proportion below that."""
    counts = np.bincount(labels)
    shares: Floats = np.minimum(1.0, 2 * counts / counts.mean())
    return shares
