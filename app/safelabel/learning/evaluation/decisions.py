"""Which predictions can be accepted at a precision, by the model's held-out labels.

This is Learn then Test (Angelopoulos et al., 2021). Thresholds on the probability are tried in a
fixed order, from a high one downward, each by an exact binomial test of the labels above it. The
last before the first failure is kept, so the chance that it is too low is that of one test.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, ndtri

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.method import Fit, Prediction, TrainingSet
from safelabel.learning.novelty import NOVEL_ABOVE
from safelabel.learning.tasks.classification import cheapest
from safelabel.learning.tasks.task import Costs

CHANCE_OF_FAILING = 0.1

_UNLABELED_KEPT, _FEWEST_UNLABELED = 3_000, 50
_MOST_THRESHOLDS = 400
_SURPRISES = 0.02
"""The errors beyond those that the probabilities expect, allowed for in choosing where to start."""
_UNKNOWN_APART = 0.7
"""In deviations: how much stranger and less sure rows of unknown classes are taken to be. That is
an AUROC of 69, less than novelty reaches on text, as the plainly novel rows are already set aside.
"""
_LUCK = 0.5
"""The standard errors of a rise in novelty that are put down to chance."""
_MOST_GROWTH = 100


def _confidence(probabilities: Floats, novelty: Floats, costs: Costs) -> Floats:
    """The probability of the label, or below any threshold for a novel row."""
    chosen = probabilities[np.arange(len(probabilities)), cheapest(probabilities, costs)]
    return np.where(novelty > NOVEL_ABOVE, -1, chosen)


@dataclass(frozen=True)
class Threshold:
    probability: float | None
    """None if no row can be accepted."""
    share: float
    """Of rows like the training rows, those that pass it."""
    interval: tuple[float, float]
    labels_needed: int | None = None
    """Without a threshold: about how many more would give one, if they went as these did."""

    def accepts(self, prediction: Prediction, costs: Costs) -> Bools:
        assert prediction.novelty is not None
        confidence = _confidence(prediction.probabilities, prediction.novelty, costs)
        return confidence >= (np.inf if self.probability is None else self.probability)


class _Trials(NamedTuple):
    """For each threshold, the highest first."""

    thresholds: Floats
    sizes: Ints
    effective: Floats
    """How many independent labels those above it are worth."""
    errors: Floats
    expected_errors: Floats
    """Both are shares of those labels."""


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """k held-out labels that speak for new rows, and a sample of u unlabeled rows."""

    probabilities: Floats
    novelty: Floats
    labels: Ints
    groups: Ints
    stretches: Ints | None
    """Of time."""
    unlabeled_probabilities: Floats
    unlabeled_novelty: Floats

    @classmethod
    def of(cls, fit: Fit, training: TrainingSet, seed: int) -> Self:
        held_out, judges = fit.held_out, fit.held_out.holdout.judges
        groups, *stretches = held_out.holdout.among(judges).clusters()
        size = _UNLABELED_KEPT * (len(training.unlabeled) >= _FEWEST_UNLABELED)
        sample = np.random.default_rng(seed).permutation(training.unlabeled)[:size]
        return cls(
            held_out.probabilities[judges],
            held_out.novelty[judges],
            fit.audit.labels[judges],
            groups,
            stretches[0] if stretches else None,
            fit.prediction.probabilities[sample],
            np.asarray(fit.prediction.novelty)[sample],
        )

    @property
    def weights(self) -> Floats:
        """(k,) how much each label stands for among new rows. Their mean is 1."""
        return np.ones(len(self.labels))

    @cached_property
    def threshold(self) -> Callable[[float, Costs], Threshold]:
        """Takes a precision and costs, and remembers its last answers."""
        return lru_cache(64)(self._find_threshold)

    def confusion(self, costs: Costs) -> tuple[Ints, Ints, Ints]:
        """For each class: its labels, the rows given it, and those that are both."""
        given, n_classes = cheapest(self.probabilities, costs), self.probabilities.shape[1]
        labels, predicted, right = (
            np.bincount(each, minlength=n_classes)
            for each in (self.labels, given, given[given == self.labels])
        )
        return labels, predicted, right

    @cached_property
    def unknown_share(self) -> float:
        """Of the rows that are not plainly novel. No label shows a class that nobody labeled, but
        its rows raise the novelty of the unlabeled rows above that of the labeled ones.
        """
        labeled, unlabeled = (
            each[each <= NOVEL_ABOVE] for each in (self.novelty, self.unlabeled_novelty)
        )
        if not (len(labeled) and len(unlabeled)):
            return 0
        error = np.sqrt((1 / len(labeled) + 1 / len(unlabeled)) / 12)
        rise = unlabeled.mean() - labeled.mean() - _LUCK * error
        return float(np.clip(rise / (ndtr(_UNKNOWN_APART / np.sqrt(2)) - 0.5), 0, 0.9))

    def _find_threshold(self, precision: float, costs: Costs) -> Threshold:
        trials = self._trials(costs)
        allowed = 1 - precision * (1 + self._unknown_odds(trials.sizes))
        if (last := _last_to_pass(trials, allowed)) is None:
            return Threshold(None, 0, (0, 0), self._labels_needed(trials, allowed))
        threshold = trials.thresholds[last]
        others = (self.unlabeled_probabilities, self.unlabeled_novelty)
        if not len(confidence := np.sort(_confidence(*others, costs))[::-1]):
            return _with_share(
                threshold, trials.sizes[last] / len(self.labels), self._effective_size_of_all
            )
        # The final fit may be bolder than the held-out ones, but it may not accept more than they.
        if (place := trials.sizes[last] / trials.sizes[-1]) < 1:
            threshold = max(threshold, confidence[int(place * (confidence >= 0).sum())])
        return _with_share(threshold, (confidence >= threshold).mean(), len(confidence))

    def _trials(self, costs: Costs) -> _Trials:
        confidence = _confidence(self.probabilities, self.novelty, costs)
        order = np.argsort(-confidence, kind="stable")[: (confidence >= 0).sum()]
        wrong = (cheapest(self.probabilities, costs) != self.labels)[order]
        sizes = 1 + np.flatnonzero(np.diff(confidence[order], append=-1))
        sizes = sizes[:: -1 - len(sizes) // _MOST_THRESHOLDS][::-1]
        return _Trials(
            confidence[order][sizes - 1],
            sizes,
            np.array([self._effective_size(order[:size], wrong[:size]) for size in sizes]),
            wrong.cumsum()[sizes - 1] / sizes,
            (1 - confidence[order]).cumsum()[sizes - 1] / sizes,
        )

    def _effective_size(self, rows: Ints, wrong: Bools) -> float:
        """A group's rows are taken to be right or wrong together, and a stretch's as they were."""
        effective = len(rows) ** 2 / (np.bincount(self.groups[rows]) ** 2).sum()
        if self.stretches is not None:
            scatter = (np.bincount(self.stretches[rows], wrong - wrong.mean()) ** 2).sum()
            effective = (
                min(effective, len(rows) ** 2 * wrong.var() / scatter) if scatter else effective
            )
        return float(effective)

    @property
    def _effective_size_of_all(self) -> float:
        return self._effective_size(np.arange(len(self.labels)), np.zeros(len(self.labels), bool))

    def _unknown_odds(self, sizes: Ints) -> Floats:
        """Above each threshold, the rows of unknown classes for each row of a known one."""
        known = sizes / (sizes.max(initial=0) + 1)
        unknown = ndtr(ndtri(known) - _UNKNOWN_APART)
        return np.asarray(self.unknown_share * unknown / ((1 - self.unknown_share) * known))

    def _labels_needed(self, trials: _Trials, allowed: Floats) -> int | None:
        for growth in np.geomspace(1.1, _MOST_GROWTH, 40):
            if (
                _last_to_pass(trials._replace(effective=growth * trials.effective), allowed)
                is not None
            ):
                return ceil(float(growth - 1) * len(self.labels))
        return None


def _last_to_pass(trials: _Trials, allowed: Floats) -> int | None:
    """Neither the thresholds that are tried nor their order depend on which labels were wrong."""
    bearable = _most_errors(trials.effective, allowed)
    if not len(bearable) or bearable.max() < 0:
        return None
    expected = (trials.expected_errors + _SURPRISES).clip(max=1)
    start = int(_at_most(bearable, trials.effective, expected).argmax())
    # A threshold that bears no more errors than a higher one adds only a chance to fail.
    is_step = np.diff(np.maximum.accumulate(bearable[start:]), prepend=-2) > 0
    is_step[-1] = True
    tried = start + np.flatnonzero(is_step)
    passes = (
        _at_most(trials.errors * trials.effective, trials.effective, allowed) <= CHANCE_OF_FAILING
    )
    passed = tried[np.logical_and.accumulate(passes[tried])]
    return int(passed[-1]) if len(passed) else None


def _at_most(errors: Floats, count: Floats, rate: Floats) -> Floats:
    """The binomial chance of that many errors or fewer. The counts need not be whole."""
    chance = betainc((count - errors).clip(1e-9), (errors + 1).clip(1e-9), (1 - rate).clip(0, 1))
    return np.where(errors < 0, 0, np.where(rate > 0, chance, 1))


def _most_errors(count: Floats, allowed: Floats) -> Floats:
    """That would still pass, by bisection. -1 where even none would not."""
    passing, failing = np.full(len(count), -1.0), np.ceil(count)
    while (failing - passing > 1).any():
        middle = (passing + failing) // 2
        passes = _at_most(middle, count, allowed) <= CHANCE_OF_FAILING
        passing, failing = np.where(passes, middle, passing), np.where(passes, failing, middle)
    return passing


def _with_share(threshold: float, share: float, count: float) -> Threshold:
    """With Clopper and Pearson's 90% interval."""
    above, below = share * count, (1 - share) * count
    low = betaincinv(above, below + 1, 0.05) if above else 0
    high = betaincinv(above + 1, below, 0.95) if below else 1
    return Threshold(float(threshold), float(share), (float(low), float(high)))
