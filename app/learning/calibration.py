"""From scores to probabilities, allowing for wrong labels among those that calibrate them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from app.learning.contract import Floats, Ints

# Weak priors, so that ten labels cannot claim certainty or that half of them are wrong.
_SLOPE_PRIOR = (1.0, 1.0)  # mean and deviation of the log slope, on scores of unit size
_NOISE_PRIOR = (0.5, 5.0)  # imagined wrong and right labels


@dataclass(frozen=True)
class Calibration:
    """The true class is softmax(slope × scores), and a share `noise_rate` of labels is another."""

    slope: float
    noise_rate: float

    @classmethod
    def fit(cls, held_out: Floats, labels: Ints) -> Self:
        """Take the likeliest slope and noise rate for (l, c) held-out scores."""
        size = float(np.sqrt(held_out.var(axis=1).mean())) or 1.0

        def loss(point: Floats) -> float:
            log_slope, noise = point
            right, wrong = cls(np.exp(log_slope) / size, noise).label_chances(held_out, labels)
            return float(
                -np.log(right + wrong).sum()
                + ((log_slope - _SLOPE_PRIOR[0]) / _SLOPE_PRIOR[1]) ** 2 / 2
                - _NOISE_PRIOR[0] * np.log(noise)
                - _NOISE_PRIOR[1] * np.log1p(-noise)
            )

        log_slope, noise = minimize(loss, [0.0, 0.1], bounds=[(-5, 5), (1e-4, 0.45)]).x
        return cls(float(np.exp(log_slope) / size), float(noise))

    def probabilities(self, scores: Floats) -> Floats:
        probabilities: Floats = softmax(self.slope * scores, axis=1)
        return probabilities

    def label_chances(self, scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """The chance that each row got its label rightly, and that it got it by mistake."""
        given = self.probabilities(scores)[np.arange(len(labels)), labels]
        return (1 - self.noise_rate) * given, self.noise_rate * (1 - given) / (scores.shape[1] - 1)
