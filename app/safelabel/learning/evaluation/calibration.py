"""From scores to the probabilities of the true class."""

from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Floats


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × scores), with a share at a gentler slope.

    Real models are sometimes wrong where their scores are high, more often than one softmax
    allows.
    """

    slope: float
    gentle_share: float
    gentleness: float = 0.25

    def probabilities(self, scores: Floats) -> Floats:
        below_top = scores - scores.max(axis=1, keepdims=True)
        sharp = _normalised(np.exp(self.slope * below_top))
        if not self.gentle_share:
            return sharp
        gentle = _normalised(np.exp(self.gentleness * self.slope * below_top))
        return sharp + self.gentle_share * (gentle - sharp)


def _normalised(odds: Floats) -> Floats:
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares
