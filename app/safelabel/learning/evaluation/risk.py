"""How much to doubt each training row."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, ndtri

from safelabel.arrays import Bools, Floats
from safelabel.learning.evaluation.label_noise import CAUTIOUS, SUSPICIOUS, NoiseModel, SlopePrior
from safelabel.learning.holdout import Holdout
from safelabel.learning.method import Fit, LabelAudit, Prediction, TrainingSet
from safelabel.learning.supervision import TAIL, Noise, Supervision

FLAG_ABOVE = 0.4
"""Below a half, because a missed wrong label costs more than a second look at a right one."""
_BETWEEN_CLASSES = 0.05
"""The share of the disagreement where classes meet that a risk puts down to mistakes. One label a
row cannot tell, so the interval allows for anything from none to all of it."""
_WITH_VOTES = np.array([0.5, 4.0])
"""The interval, as multiples of the rate. Annotators err together, which votes cannot show."""


def audit_labels(
    held_out: Floats, supervision: Supervision, holdout: Holdout, prior: SlopePrior
) -> LabelAudit:
    """Weigh each label against (l, c) scores from fits that saw neither it nor its group."""
    labels, votes, confirmed = (
        supervision.labels,
        supervision.votes,
        supervision.is_confirmed,
    )
    can_check = holdout.checkable(labels)
    noise_model, cautious = (
        NoiseModel.fit(held_out, supervision, can_check, prior, each)
        for each in (SUSPICIOUS, CAUTIOUS)
    )
    foretold = noise_model.calibration.probabilities(held_out)
    said = votes.support @ noise_model.transitions.T if votes else noise_model.transitions.T[labels]
    belief = said * np.where(can_check[:, None], foretold + 1e-300, 1)
    belief /= belief.sum(axis=1, keepdims=True)
    if votes:
        labels = votes.likeliest(belief)
    else:
        sharper = foretold**2 / (foretold**2).sum(axis=1, keepdims=True)
        belief += _BETWEEN_CLASSES * can_check[:, None] * (sharper - belief)
    is_label = np.arange(held_out.shape[1]) == labels[:, None]
    risk = np.where(confirmed, 0, 1 - belief[is_label]).clip(0, 1)

    judged = can_check & ~confirmed
    if not votes and judged.any():
        risk[~can_check & ~confirmed] = min(risk[judged].mean(), FLAG_ABOVE)
    disagrees = (held_out.argmax(axis=1) != supervision.labels)[judged]
    noise = Noise(float(risk.mean()), _interval(cautious, risk, disagrees, supervision))
    if supervision.spot_check:
        noise = supervision.spot_check.narrow(noise.interval, len(labels), int((~confirmed).sum()))
        risk = _with_mean(risk, noise.rate)
    flagged = risk > FLAG_ABOVE
    return LabelAudit(
        labels=labels,
        held_out=cautious.calibration.probabilities(held_out),
        risk=risk,
        flagged=flagged,
        suggested=np.where(flagged, np.where(is_label, -1, belief).argmax(axis=1), labels),
        checkable=can_check,
        noise=noise,
    )


def _interval(
    noise_model: NoiseModel, risk: Floats, disagrees: Bools, supervision: Supervision
) -> tuple[float, float]:
    """From the labels that are clearly wrong, up to all that disagree with their held-out class."""
    rate, unconfirmed = risk.mean(), 1 - supervision.is_confirmed.mean()
    by_chance = ndtri(1 - TAIL) * np.sqrt(risk @ (1 - risk)) / len(risk)
    clearly = noise_model.rate_at(TAIL) * unconfirmed
    disagreement = (disagrees.sum() + 1) / (len(disagrees) + 1) * unconfirmed
    if supervision.votes:
        clearly, most = _WITH_VOTES * rate + [0, by_chance]
        disagreement = min(disagreement, most)
    low, high = np.clip(clearly - by_chance, 0, rate), np.clip(disagreement, rate + by_chance, 1)
    return float(low), float(high)


def _with_mean(risk: Floats, mean: float) -> Floats:
    """Every risk's odds are multiplied alike, so their order stays."""
    odds = logit(risk.clip(max=1 - 1e-12))
    shift = minimize_scalar(lambda by: abs(expit(odds + by).mean() - mean), bounds=(-15, 15)).x
    return np.asarray(expit(odds + shift))


def row_risk(fit: Fit, training: TrainingSet) -> Floats:
    """(n,) the chance of a wrong label or, without a label, the distance from the baseline."""
    risk = distance_from_baseline(fit.prediction)
    risk[training.labeled] = fit.audit.risk.clip(0, 1)
    return risk


def distance_from_baseline(prediction: Prediction) -> Floats:
    """The share of probability that the two put on different classes."""
    apart: Floats = np.abs(prediction.probabilities - prediction.baseline).sum(axis=1) / 2
    return apart.clip(0, 1)


def row_confidence(fit: Fit, training: TrainingSet) -> Floats:
    """(n,) the probability of the predicted class without the row's own label or pseudo-label.

    It is NaN on an unlabeled row whose pseudo-label the method cannot take back out.
    """
    probabilities, labeled = fit.prediction.probabilities, training.labeled
    confidence: Floats = probabilities.max(axis=1)
    if fit.pseudo_labeled:
        confidence[:] = np.nan
    predicted = probabilities[labeled].argmax(axis=1)
    confidence[labeled] = fit.audit.held_out[np.arange(len(labeled)), predicted]
    return confidence


def row_novelty(fit: Fit, training: TrainingSet) -> Floats:
    """(n,) without the row's own label."""
    novelty = np.array(fit.prediction.novelty)
    novelty[training.labeled] = fit.held_out.novelty
    return novelty
