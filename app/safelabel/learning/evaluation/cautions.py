"""Plain words for when a fit's figures should not be trusted, the gravest first."""

import numpy as np
from scipy.stats import chi2

from safelabel.features.blocks import Blocks
from safelabel.learning.method import Fit, TrainingSet
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.scaling import Scaler
from safelabel.learning.tasks.task import Safety

_FEW_LABELS = 30
"""With fewer, an accuracy near 80% is uncertain by more than 12 points either way."""
_FEW_GROUPS = 10
_FALSE_ALARMS, _LEAST_GAP = 0.001, 0.15
"""For class shares: the chance of a note on a random sample, and the least gap that is noted."""

_ROWS_TRIED, _NEIGHBOURS, _FEWEST_FOR_CLUMPS = 400, 64, 20
_GAP = 1.5
"""A clump ends where the next neighbour is this much farther, and chance cannot explain that."""
_BY_CHANCE = 0.02
_CLUMPS_PER_CLASS = 3
_LEAST_SHARE, _LEAST_FLATTERY = 0.2, 0.05


def cautions(training: TrainingSet, fit: Fit) -> list[str]:
    return [
        *_no_better_than_guessing(fit.safety),
        *near_copies(training),
        *_too_few(training, fit.safety),
        *_other_shares(training, fit),
    ]


def near_copies(training: TrainingSet) -> list[str]:
    if training.supervision.groups is not None or training.supervision.times is not None:
        return []
    if not (share := _share_flattered(training)):
        return []
    return [
        f"About {share:.0%} of the labeled rows have a near copy with the same label, which gives "
        "the answer away when a row is held out. If such rows come from one person or thing, "
        "accuracy on new ones will be lower than shown: name their column as `group_column`, or "
        "as `time_column` if they follow each other in time."
    ]


def _no_better_than_guessing(safety: Safety) -> list[str]:
    commonest = max(safety.labels) / sum(safety.labels)
    if safety.model.accuracy > commonest:
        return []
    return [
        f"Held-out accuracy, {safety.model.accuracy:.0%}, is no better than always naming the "
        f"commonest class, {commonest:.0%}. The model may have learned nothing."
    ]


def _too_few(training: TrainingSet, safety: Safety) -> list[str]:
    if (count := sum(safety.labels)) < _FEW_LABELS:
        return [
            f"With {count} labels to score, there are too few to trust the accuracy, the verdict "
            f"or the risks. Label at least {_FEW_LABELS - count} more rows, chosen at random."
        ]
    if (
        training.supervision.groups is not None
        and (count := len(set(training.supervision.groups))) < _FEW_GROUPS
    ):
        return [
            f"The labels come from only {count} groups, too few to trust the accuracy on new ones."
        ]
    return []


def _other_shares(training: TrainingSet, fit: Fit) -> list[str]:
    """The same model's classes for both kinds of row, so that its own leanings cancel."""
    judged = fit.audit.checkable
    if min(judged.sum(), len(training.unlabeled)) < _FEW_LABELS:
        return []
    kinds = (fit.audit.held_out[judged], fit.prediction.baseline[training.unlabeled])
    counts = np.array([np.bincount(p.argmax(axis=1), minlength=p.shape[1]) for p in kinds])
    counts = counts[:, counts.any(axis=0)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chance = chi2.sf(((counts - expected) ** 2 / expected).sum(), counts.shape[1] - 1)
    if not (chance < _FALSE_ALARMS and np.abs(shares[0] - shares[1]).max() >= _LEAST_GAP):
        return []
    return [
        "The labels do not look like a random sample: the classes have other shares among the "
        "unlabeled rows. Accuracy and probabilities hold for rows like the labeled ones only."
    ]


def _share_flattered(training: TrainingSet) -> float:
    """The share of labeled rows in tight clumps that share a label, as one person's rows do.

    It is 0 if that hardly flatters their scores.
    """
    # Exact copies are held out together already.
    rows, first = np.unique(training.table[training.labeled], axis=0, return_index=True)
    if len(rows) < _FEWEST_FOR_CLUMPS:
        return 0
    labels = training.labels[first]
    blocks = Blocks(rows, training.features.blocks.origins)
    rows = Scaler.fit(blocks, "auto", np.arange(len(rows))).apply(rows)
    tried = np.random.default_rng(0).permutation(len(rows))[:_ROWS_TRIED]
    squared = squared_distances(rows[tried], rows)
    squared[np.arange(len(tried)), tried] = np.inf
    nearest = np.argsort(squared, axis=1)[:, : min(_NEIGHBOURS, len(rows) // 2)]
    logs = np.log(np.take_along_axis(squared, nearest, axis=1) + 1e-12) / 2

    # Among evenly spread rows, j × the log of the step from the j-th neighbour to the next is
    # exponential, with a mean of one over their dimension.
    steps = np.diff(logs, axis=1)
    surprises = steps * np.arange(1, logs.shape[1])
    dimension = 1 / max(np.mean(np.minimum(surprises, np.quantile(surprises, 0.9))), 1e-3)
    is_end = (steps > np.log(_GAP)) & (surprises * dimension > np.log(steps.shape[1] / _BY_CHANCE))
    clumped, end = is_end.any(axis=1), is_end.argmax(axis=1)
    # A clump that is much of its class is just that class.
    clumped &= _CLUMPS_PER_CLASS * (end + 2) <= np.bincount(labels)[labels[tried]]

    agrees = labels[nearest] == labels[tried, None]
    inside, beyond = agrees[:, 0] & clumped, agrees[np.arange(len(tried)), end + 1] & clumped
    flattery = inside.mean() - beyond.mean()
    beyond_luck = flattery > 3 * np.sqrt((inside != beyond).mean() / len(tried))
    notable = inside.mean() >= _LEAST_SHARE and flattery >= _LEAST_FLATTERY and beyond_luck
    return float(inside.mean()) if notable else 0
