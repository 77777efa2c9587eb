"""How often a model is wrong on its surest rows, from few labels.

A count of the errors above a threshold learns nothing from the labels below it. Here all labels
fit one curve, of the chance of an error against a row's place in the order of confidence:

    floor + (1 − floor) × sigmoid(level + slope × (mean margin − margin))

The margin is the one that the place would have between two Gaussian classes. Each stretch of places
may stray from the curve, so many labels overrule its shape, and the bound nears the plain count.
"""

from functools import cache

import numpy as np
from scipy.special import betaincinv, betaln, expit, ndtri, softmax

from safelabel.arrays import Floats

CHANCE_OF_FAILING = 0.1
STEPS = 50
SHARES = np.arange(1, STEPS + 1) / STEPS
"""Of the rows, from the surest on."""

_LEVELS, _USUAL_LEVEL, _LEVEL_DEVIATION = np.linspace(-7, 2, 37), -2.0, 2.0
_USUAL_SLOPE, _LOG_SLOPE_DEVIATION = 1.8, 0.4
_NO_SLOPE = 0.1
"""The prior chance that confidence tells nothing."""
_FLOORS, _ANY_FLOOR = np.array([0, 0.02, 0.05, 0.09, 0.14, 0.2]), 0.5
"""And that a share of even the surest rows is wrong. With less, such a model's luck would pass."""
_IMAGINED = 30
"""In each step, the labels that the curve counts for."""


def by_step(confidence: Floats, weights: Floats, values: Floats) -> Floats:
    """(STEPS,) sums of the labels' values. The weights set their places, and ties share theirs."""
    _, tie = np.unique(-confidence, return_inverse=True)
    places, totals = (np.r_[0, np.bincount(tie, each).cumsum()] for each in (weights, values))
    return np.asarray(np.diff(np.interp(np.r_[0, SHARES] * places[-1], places, totals)))


def error_bound(errors: Floats, labels: Floats) -> Floats:
    """For each of SHARES, an error rate that those rows stay under with a chance of 90%.

    It takes the errors and the labels in each step.
    """
    log_prior, wrong, right = _curves()
    wrong, right = wrong + errors, right + (labels - errors).clip(0)
    chances = softmax(log_prior + betaln(wrong, right).sum(axis=1))
    rates, steps = wrong / (wrong + right), np.arange(1, STEPS + 1)
    means = rates.cumsum(axis=1) / steps
    variances = (rates * (1 - rates) / (wrong + right + 1)).cumsum(axis=1) / steps**2
    # The posterior is a mixture over the curves, which a beta distribution stands in for.
    mean = chances @ means
    size = mean * (1 - mean) / (chances @ (variances + (means - mean) ** 2)) - 1
    bound = betaincinv(mean * size, (1 - mean) * size, 1 - CHANCE_OF_FAILING)
    # No prior may claim more than flawless labels would prove without it.
    return np.asarray(np.maximum(bound, 1 - CHANCE_OF_FAILING ** (1 / labels.sum())))


@cache
def _curves() -> tuple[Floats, Floats, Floats]:
    """The log prior of each, and its (curves, STEPS) imagined errors and right answers."""
    deviations = np.linspace(-2.5, 2.5, 6)
    slopes = np.r_[0, _USUAL_SLOPE * np.exp(_LOG_SLOPE_DEVIATION * deviations)]
    priors = (
        softmax(-(((_LEVELS - _USUAL_LEVEL) / _LEVEL_DEVIATION) ** 2) / 2),
        np.r_[_NO_SLOPE, (1 - _NO_SLOPE) * softmax(-(deviations**2) / 2)],
        np.where(_FLOORS > 0, _ANY_FLOOR / (len(_FLOORS) - 1), 1 - _ANY_FLOOR),
    )
    level, slope, floor = (each.reshape(-1, 1) for each in np.meshgrid(_LEVELS, slopes, _FLOORS))
    margins = ndtri(1 - (SHARES - 0.5 / STEPS) / 2)
    rates = floor + (1 - floor) * expit(level + slope * (margins.mean() - margins))
    wrong = _IMAGINED * rates.clip(1e-6, 1 - 1e-6)
    log_prior = np.log(np.prod(np.meshgrid(*priors), axis=0)).ravel()
    return log_prior - betaln(wrong, _IMAGINED - wrong).sum(axis=1), wrong, _IMAGINED - wrong
