"""The trained form of the paper's methods."""

from dataclasses import dataclass
from typing import Self

from safelabel.arrays import Floats
from safelabel.features.blocks import Extras
from safelabel.learning.contract import Explained, Prediction
from safelabel.learning.evaluation.calibration import Calibration
from safelabel.learning.evaluation.mistakes import CAUTIOUS, Mistakes, SlopePrior
from safelabel.learning.extras import Points
from safelabel.learning.familiarity import Familiarity
from safelabel.learning.novelty import Novelty
from safelabel.learning.paper.coding import class_scores
from safelabel.learning.paper.corrections import NearestCorrection
from safelabel.learning.paper.influence import Influence
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.twin import Twin
from safelabel.learning.scaling import Scaler


@dataclass(frozen=True)
class Classifier:
    function: Expansion
    calibration: Calibration
    correction: NearestCorrection | None = None

    @classmethod
    def calibrated(cls, function: Expansion, held_out: Floats, twin: Twin) -> Self:
        scores, usable = class_scores(held_out), twin.holdout.checkable(twin.training.labels)
        prior = SlopePrior.for_any(scores)
        mistakes = Mistakes.fit(
            scores, twin.training, usable & twin.holdout.counted, prior, CAUTIOUS
        )
        return cls(function, mistakes.calibration)

    def outputs(self, features: Floats) -> Floats:
        outputs = self.function(features)
        return outputs + self.correction(features) if self.correction else outputs

    def probabilities(self, features: Floats) -> Floats:
        return self.calibration.probabilities(class_scores(self.outputs(features)))


@dataclass(frozen=True)
class KernelModel:
    scaler: Scaler
    familiarity: Familiarity
    linear_influence: Influence | None
    """For a fit that is linear in its labels. In any other, the labeled rows lead the support."""
    novelty: Novelty | None
    twin: Classifier
    semi_supervised: Classifier | None = None

    @classmethod
    def of(
        cls,
        twin: Twin,
        semi_supervised: Classifier | None = None,
        linear_influence: Influence | None = None,
    ) -> Self:
        supervised = Classifier.calibrated(twin.function, twin.held_out, twin)
        rescaled = twin.scaler.rescale(twin.training.features)
        familiarity = Familiarity.fit(rescaled, twin.training.labels)
        novelty, _ = twin.novelty
        return cls(twin.scaler, familiarity, linear_influence, novelty, supervised, semi_supervised)

    @property
    def classifier(self) -> Classifier:
        return self.semi_supervised or self.twin

    def predict(self, features: Floats, extras: Extras | None = None) -> Prediction:
        rescaled = self.scaler.rescale(features)
        scaled = self.scaler.limit(rescaled)
        baseline = self.twin.probabilities(scaled)
        model = self.semi_supervised
        probabilities = model.probabilities(scaled) if model else baseline
        radii, fade = self.familiarity.radii(rescaled), self.familiarity.fade
        novelty = self.novelty(Points(scaled), radii > 1) if self.novelty else None
        return Prediction(fade(probabilities, radii), fade(baseline, radii), radii > 1, novelty)

    def separations(self, features: Floats, extras: Extras | None = None) -> Floats:
        assert self.novelty
        return self.novelty.metric.pairs(Points(self.scaled(features)))

    def scaled(self, features: Floats) -> Floats:
        return self.scaler.apply(features)

    def explain(self, features: Floats, extras: Extras | None = None) -> Explained:
        function, scaled = self.classifier.function, self.scaler.apply(features)
        scores = class_scores(self.classifier.outputs(scaled))
        if self.linear_influence:
            return Explained(scores, self.linear_influence.influence(function, scaled))
        labeled = self.twin.function.support
        terms = function.kernel(scaled, labeled)[:, :, None] * function.alpha[: len(labeled)]
        return Explained(
            scores, class_scores(terms), ("unlabeled rows",) * bool(self.semi_supervised)
        )
