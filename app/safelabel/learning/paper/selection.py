"""Choosing among settings by their held-out outputs, each array (settings, l, outputs)."""

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.folds import Folds
from safelabel.learning.paper.coding import decode


def best_setting(held_out: Floats, targets: Floats) -> int:
    """The most accurate setting. Few labels leave many ties, which squared error settles."""
    mistakes = (decode(held_out) != decode(targets)).sum(axis=1)
    squared_error = ((held_out - targets) ** 2).sum(axis=(1, 2))
    return int(np.lexsort((squared_error, mistakes))[0])


def nested_classes(held_out: Floats, targets: Floats, folds: Folds) -> Ints:
    """Classify each fold with the setting that the other folds choose.

    The best of hundreds of settings looks better than it is on the rows that chose it.
    """
    classes = np.zeros(len(targets), dtype=np.intp)
    for scored, chosen in zip(folds.scored, nested_settings(held_out, targets, folds), strict=True):
        classes[scored] = decode(held_out[chosen, scored])
    return classes


def nested_settings(held_out: Floats, targets: Floats, folds: Folds) -> list[int]:
    """For each fold, the setting that the other folds choose."""
    return [best_setting(held_out[:, ~hidden], targets[~hidden]) for hidden in folds.hidden]
