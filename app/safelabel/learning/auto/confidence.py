"""How sure the default learner's scores allow it to be, of a class and of a wrong label."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.labeled import Labeled, expected_slope
from safelabel.learning.evaluation.label_noise import CAUTIOUS, Calibration, NoiseModel, SlopePrior
from safelabel.learning.evaluation.risk import audit_labels
from safelabel.learning.method import LabelAudit
from safelabel.learning.supervision import Supervision


def calibrate(
    held_out: Floats, mu: Floats, supervision: Supervision, labeled: Labeled
) -> tuple[Calibration, Floats]:
    """For the final fit, whose weights `mu` came after the (l, c) held-out scores.

    With the probabilities of those scores themselves.
    """
    usable = labeled.holdout.checkable(labeled.labels) & labeled.holdout.counted
    prior = _slope_prior(held_out[labeled.holdout.counted], labeled)
    noise_model = NoiseModel.fit(held_out, supervision, usable, prior, CAUTIOUS)
    scores, labels, weights = held_out[usable], labeled.labels[usable], mu[usable] / mu.mean()
    # The weights mute the labels that disagree, so the final scores are bolder than held-out ones.
    # They are rightly so only as far as those labels were mistakes.
    bolder = _log_slope(scores, labels, weights, prior) - _log_slope(scores, labels, 1.0, prior)
    disagreement = ((scores.argmax(axis=1) != labels).sum() + 1) / (len(labels) + 1)
    unearned = max(bolder, 0) * max(1 - noise_model.rate / disagreement, 0)
    found = noise_model.calibration
    final = replace(found, slope=found.slope * float(np.exp(-recipe.BOLDNESS * unearned)))
    return final, found.probabilities(held_out)


def _log_slope(scores: Floats, labels: Ints, weights: Floats | float, prior: SlopePrior) -> float:
    """The likeliest, were all labels right."""

    def loss(log_slope: float) -> float:
        chances = Calibration(np.exp(log_slope), CAUTIOUS.gentle_share).probabilities(scores)
        given = chances[np.arange(len(labels)), labels] + recipe.LEAST_CHANCE / scores.shape[1]
        return float(prior.misfit(log_slope) - (weights * np.log(given)).sum())

    bounds = (prior.mean - 4, prior.mean + 4)
    return float(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-3}).x)


def audit(held_out: Floats, supervision: Supervision, labeled: Labeled) -> LabelAudit:
    prior = _slope_prior(held_out[labeled.holdout.judged], labeled)
    return audit_labels(held_out, supervision, labeled.holdout, prior)


def _slope_prior(held_out: Floats, labeled: Labeled) -> SlopePrior:
    """Steeper where the scores are small, and where they part cleanly into classes.

    Wrong labels shrink all scores. And when all rows win by the same margin, the labels cannot
    tell doubt from mistakes. But no row lies between the classes, so one that disagrees is wrong.
    """
    ordered = np.sort(held_out - held_out.mean(axis=0), axis=1)
    margins = ordered[:, -1] - ordered[:, -2]
    evenness = np.clip(recipe.OVERLAPPING * margins.mean() / (margins.std() + 1e-9), 1, np.e)
    reach = np.clip(np.quantile(margins, 0.9), *recipe.MARGIN_RANGE)
    slope = expected_slope(labeled) * evenness / reach**recipe.SHRINKAGE_UNDONE
    return SlopePrior(float(np.log(slope)), recipe.LOG_SLOPE_DEVIATION)
