"""Classes as regression targets: one output of ±1 for two classes, one-hot for more."""

import numpy as np

from safelabel.arrays import Floats, Ints


def encode(labels: Ints, n_classes: int) -> Floats:
    return 2.0 * labels[:, None] - 1 if n_classes == 2 else np.eye(n_classes)[labels]


def class_scores(outputs: Floats) -> Floats:
    """A score for each class, along the last axis."""
    return np.concatenate([-outputs, outputs], axis=-1) if outputs.shape[-1] == 1 else outputs


def decode(outputs: Floats) -> Ints:
    classes: Ints = class_scores(outputs).argmax(axis=-1)
    return classes
