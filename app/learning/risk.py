"""How much to doubt each training row."""

import numpy as np

from app.learning.calibration import Calibration
from app.learning.contract import Fit, Floats, Ints, LabelAudit, TrainingSet

FLAG_ABOVE = 0.5


def audit_labels(held_out: Floats, labels: Ints, calibration: Calibration) -> LabelAudit:
    """Weigh each label against (l, c) scores from fits that did not see it."""
    right, wrong = calibration.label_chances(held_out, labels)
    checkable = np.bincount(labels)[labels] > 1
    risk = np.where(checkable, wrong / (right + wrong), calibration.noise_rate)
    flagged = risk > FLAG_ABOVE
    return LabelAudit(
        held_out=calibration.probabilities(held_out),
        risk=risk,
        flagged=flagged,
        suggested=np.where(flagged, held_out.argmax(axis=1), labels),
        checkable=checkable,
        noise_rate=calibration.noise_rate,
    )


def row_risk(fit: Fit, training: TrainingSet) -> Floats:
    """(n,) the chance of a wrong label or, without a label, the distance from the twin.

    That distance is the share of probability that the two put on different classes.
    """
    risk = np.abs(fit.prediction.probabilities - fit.prediction.baseline).sum(axis=1) / 2
    risk[training.labeled] = fit.audit.risk
    clipped: Floats = risk.clip(0, 1)
    return clipped
