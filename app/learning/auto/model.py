"""The trained default learner."""

from dataclasses import dataclass

import numpy as np

from app.learning.auto.function import Function, NodeAverage
from app.learning.auto.tether import tether
from app.learning.calibration import Calibration
from app.learning.contract import Floats, Prediction
from app.learning.familiarity import Familiarity
from app.learning.scaling import Scaler

ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Departure:
    """How far the model may leave its twin. A model that fell back has none."""

    freedom: float
    epsilon: float
    calibration: Calibration
    islands: NodeAverage | None


@dataclass(frozen=True)
class AutoModel:
    scaler: Scaler
    familiarity: Familiarity
    function: Function
    """The twin's c scores and then, with a departure, the c scores of the untethered average."""
    twin_calibration: Calibration
    departure: Departure | None

    def predict(self, features: Floats) -> Prediction:
        return self.score(features)[0]

    def score(self, features: Floats) -> tuple[Prediction, Floats, Floats]:
        """The prediction, with the (m, c) scores of the model and of the twin behind it."""
        if len(features) <= ROWS_AT_ONCE:
            return self._score_at_once(features)
        starts = range(0, len(features), ROWS_AT_ONCE)
        pieces = (self._score_at_once(features[at : at + ROWS_AT_ONCE]) for at in starts)
        predictions, scores, twin_scores = zip(*pieces, strict=True)
        prediction = Prediction(
            probabilities=np.concatenate([each.probabilities for each in predictions]),
            baseline=np.concatenate([each.baseline for each in predictions]),
            unfamiliar=np.concatenate([each.unfamiliar for each in predictions]),
        )
        return prediction, np.concatenate(scores), np.concatenate(twin_scores)

    def _score_at_once(self, features: Floats) -> tuple[Prediction, Floats, Floats]:
        rescaled = self.scaler.rescale(features)
        scaled = rounded(self.scaler.limit(rescaled)).astype(np.float64)
        outputs = self.function(scaled)
        n_classes = len(self.familiarity.class_shares)
        scores = twin = outputs[:, :n_classes]
        probabilities = baseline = self.twin_calibration.probabilities(twin)
        if departure := self.departure:
            scores = tether(outputs[:, n_classes:], twin, departure.freedom, departure.epsilon)
            probabilities = departure.calibration.probabilities(scores)
            if departure.islands:
                stranded = departure.islands(scaled) > 0.5
                scores = np.where(stranded, twin, scores)
                probabilities = np.where(stranded, baseline, probabilities)
        return self.familiarity.qualify(rescaled, probabilities, baseline), scores, twin


def rounded(scaled: Floats) -> Floats:
    """Single precision, which hides the rounding that a change of units leaves behind."""
    return np.minimum(np.maximum(scaled, -1e12), 1e12).astype(np.float32)
