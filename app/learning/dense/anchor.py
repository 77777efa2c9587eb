"""Supervised regularised least squares: the twin of the paper's methods, and their tether g."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from app.learning.contract import Bools, Floats, Ints, TrainingSet
from app.learning.dense.coding import encode
from app.learning.dense.kernels import Expansion, Kernel, mean_distance
from app.learning.dense.params import ANCHOR_RIDGE, WIDTHS, KernelParams, given_or
from app.learning.dense.selection import best_setting
from app.learning.folds import assign_folds
from app.learning.scaling import Scaler

_FEW_LABELS = 10
"""Up to here the paper leaves one label out at a time, and does not search the width."""


@dataclass(frozen=True)
class Anchor:
    """The supervised model, with the scaled rows, kernel and folds that it settled on."""

    training: TrainingSet
    scaler: Scaler
    features: Floats
    """(n, d), scaled."""
    targets: Floats
    """(l, outputs)."""
    folds: Bools
    """(folds, l), true where a label is held out."""
    width: float | None
    ridge: float
    function: Expansion
    fold_alphas: Floats
    """(folds, l, outputs), its coefficients when each fold is held out."""
    held_out: Floats
    """(l, outputs)."""

    @cached_property
    def copy_of(self) -> Ints:
        """(l,) a number for each distinct labeled row."""
        return np.unique(self.function.support, axis=0, return_inverse=True)[1]

    def tether(self) -> Floats:
        """(n, outputs) targets t: the label where there is one, and otherwise g."""
        targets = self.function(self.features)
        targets[self.training.labeled] = self.targets
        return targets

    def fold_outputs(self) -> Floats:
        """(folds, n, outputs): g on every row, when each fold is held out."""
        return self.function.kernel(self.features, self.function.support) @ self.fold_alphas


def fit_anchor(
    training: TrainingSet, params: KernelParams, seed: int, ridge: float = ANCHOR_RIDGE
) -> Anchor:
    scaler = Scaler.fit(training, params.scaling)
    features = scaler.apply(training.features)
    support = features[training.labeled]
    targets = encode(training.labels, training.n_classes)
    few = len(targets) <= _FEW_LABELS
    folds = assign_folds(support, training.labels, _FEW_LABELS if few else 5, seed)

    def anchor_for(kernel: Kernel, width: float | None) -> Anchor:
        gram = kernel(support, support)
        alpha, fold_alphas = _ridge(gram, targets, folds, ridge)
        held_out = own_fold(gram @ fold_alphas, folds)
        function = Expansion(kernel, support, alpha)
        return Anchor(
            training,
            scaler,
            features,
            targets,
            folds,
            width,
            ridge,
            function,
            fold_alphas,
            held_out,
        )

    if params.kernel == "linear":
        return anchor_for(Kernel(None), None)
    distance = mean_distance(features, seed)
    widths = given_or(params.width, (1.0,) if few else WIDTHS)
    anchors = [anchor_for(Kernel(width * distance), width) for width in widths]
    return anchors[best_setting(np.stack([anchor.held_out for anchor in anchors]), targets)]


def own_fold(outputs: Floats, folds: Bools) -> Floats:
    """From (..., folds, l, outputs), each row's output in the fold that held it out."""
    return outputs[..., folds.argmax(axis=0), np.arange(folds.shape[1]), :]


def _ridge(gram: Floats, targets: Floats, folds: Bools, ridge: float) -> tuple[Floats, Floats]:
    """α = (K + ridge I)⁻¹ y, on all labels and without each fold, from one decomposition."""
    spectrum, basis = eigh(gram, driver="evd")
    # A linear kernel on large numbers has rounding noise that a small ridge would not cover.
    floor = spectrum[-1] * len(gram) * np.finfo(float).eps
    inverse = (basis / np.maximum(spectrum + ridge, max(floor, ridge))) @ basis.T
    alpha = inverse @ targets
    corrections = [
        inverse[:, fold] @ np.linalg.solve(inverse[np.ix_(fold, fold)], alpha[fold])
        for fold in folds
    ]
    return alpha, alpha - np.stack(corrections)
