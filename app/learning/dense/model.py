"""The trained form of the paper's methods."""

from dataclasses import dataclass
from typing import Self

from app.learning.calibration import Calibration
from app.learning.contract import Floats, LabelAudit, Prediction
from app.learning.dense.anchor import Anchor
from app.learning.dense.coding import class_scores
from app.learning.dense.kernels import Expansion
from app.learning.dense.lineage import Lineage
from app.learning.dense.overruling import Overruling
from app.learning.familiarity import Familiarity
from app.learning.risk import audit_labels
from app.learning.scaling import Scaler


@dataclass(frozen=True)
class Classifier:
    function: Expansion
    calibration: Calibration
    overruling: Overruling | None = None

    @classmethod
    def calibrated(cls, function: Expansion, held_out: Floats, anchor: Anchor) -> Self:
        labels, trusted = anchor.training.labels, anchor.training.trusted
        return cls(
            function, Calibration.fit(class_scores(held_out), labels, anchor.copy_of, trusted)
        )

    def audit(self, held_out: Floats, anchor: Anchor) -> LabelAudit:
        labels, trusted = anchor.training.labels, anchor.training.trusted
        return audit_labels(
            class_scores(held_out), labels, self.calibration, anchor.copy_of, trusted
        )

    def outputs(self, features: Floats) -> Floats:
        outputs = self.function(features)
        return outputs + self.overruling(features) if self.overruling else outputs

    def probabilities(self, features: Floats) -> Floats:
        return self.calibration.probabilities(class_scores(self.outputs(features)))


@dataclass(frozen=True)
class KernelModel:
    scaler: Scaler
    familiarity: Familiarity
    lineage: Lineage | None
    """For a fit that is linear in its labels. In any other, the labeled rows lead the support."""
    twin: Classifier
    semi_supervised: Classifier | None = None

    @classmethod
    def of(
        cls,
        anchor: Anchor,
        semi_supervised: Classifier | None = None,
        lineage: Lineage | None = None,
    ) -> Self:
        twin = Classifier.calibrated(anchor.function, anchor.held_out, anchor)
        rescaled = anchor.scaler.rescale(anchor.training.features)
        familiarity = Familiarity.fit(rescaled, anchor.training.labels)
        return cls(anchor.scaler, familiarity, lineage, twin, semi_supervised)

    @property
    def classifier(self) -> Classifier:
        return self.semi_supervised or self.twin

    def predict(self, features: Floats) -> Prediction:
        rescaled = self.scaler.rescale(features)
        scaled = self.scaler.limit(rescaled)
        baseline = self.twin.probabilities(scaled)
        model = self.semi_supervised
        probabilities = model.probabilities(scaled) if model else baseline
        return self.familiarity.qualify(rescaled, probabilities, baseline)

    def influence(self, features: Floats) -> Floats:
        function, scaled = self.classifier.function, self.scaler.apply(features)
        if self.lineage:
            return self.lineage.influence(function, scaled)
        labeled = self.twin.function.support
        similarity = function.kernel(scaled, labeled)
        return class_scores(similarity[:, :, None] * function.alpha[: len(labeled)])
