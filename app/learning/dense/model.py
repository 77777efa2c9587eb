"""The trained form of the paper's methods, and what is reported about it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from app.learning.calibration import Calibration
from app.learning.contract import Convergence, Fit, Floats, LabelAudit, Prediction
from app.learning.dense.anchor import Anchor
from app.learning.dense.coding import class_scores, decode
from app.learning.dense.kernels import Expansion
from app.learning.dense.lineage import GraphSystem, Lineage
from app.learning.dense.params import GraphParams, KernelParams
from app.learning.dense.reweighting import Solution
from app.learning.dense.search import Choice
from app.learning.familiarity import Familiarity
from app.learning.risk import audit_labels
from app.learning.safety import judge, own_twin
from app.learning.scaling import Scaler


@dataclass(frozen=True)
class Classifier:
    function: Expansion
    calibration: Calibration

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

    def probabilities(self, features: Floats) -> Floats:
        return self.calibration.probabilities(class_scores(self.function(features)))


@dataclass(frozen=True)
class KernelModel:
    scaler: Scaler
    familiarity: Familiarity
    lineage: Lineage
    twin: Classifier
    semi_supervised: Classifier | None = None

    @classmethod
    def of(
        cls,
        anchor: Anchor,
        semi_supervised: Classifier | None = None,
        graph: GraphSystem | None = None,
    ) -> Self:
        twin = Classifier.calibrated(anchor.function, anchor.held_out, anchor)
        rescaled = anchor.scaler.rescale(anchor.training.features)
        familiarity = Familiarity.fit(rescaled, anchor.training.labels)
        lineage = Lineage(anchor.targets, anchor.ridge, graph)
        return cls(anchor.scaler, familiarity, lineage, twin, semi_supervised)

    def predict(self, features: Floats) -> Prediction:
        rescaled = self.scaler.rescale(features)
        scaled = self.scaler.limit(rescaled)
        baseline = self.twin.probabilities(scaled)
        model = self.semi_supervised
        probabilities = model.probabilities(scaled) if model else baseline
        return self.familiarity.qualify(rescaled, probabilities, baseline)

    def influence(self, features: Floats) -> Floats:
        function = (self.semi_supervised or self.twin).function
        return self.lineage.influence(function, self.scaler.apply(features))


def supervised_fit(anchor: Anchor, params: KernelParams, objective: float) -> Fit:
    labels = anchor.training.labels
    model = KernelModel.of(anchor)
    return Fit(
        predictor=model,
        params=_as_used(params, width=anchor.width),
        prediction=model.predict(anchor.training.features),
        weight=None,
        residual=_residual(anchor, anchor.function),
        audit=model.twin.audit(anchor.held_out, anchor),
        safety=own_twin(decode(anchor.held_out), labels),
        convergence=Convergence((objective,), "closed_form"),
    )


def graph_fit(anchor: Anchor, params: GraphParams, choice: Choice, solution: Solution) -> Fit:
    labels = anchor.training.labels
    alpha = choice.manifold.to_alpha @ solution.coefficients
    function = Expansion(anchor.function.kernel, anchor.features, alpha)
    classifier = Classifier.calibrated(function, choice.held_out, anchor)
    gamma_a, gamma_i, _ = choice.setting
    graph = GraphSystem(solution.pull, gamma_a, gamma_i, params.neighbors, anchor.training.labeled)
    model = KernelModel.of(anchor, classifier, graph)
    safety = judge(choice.nested, decode(anchor.held_out), labels, anchor.copy_of)
    notes = []
    if safety.gain_interval[1] < 0:
        notes.append("On held-out labels this model is worse than its supervised twin.")
    if solution.convergence.stopped == "iteration_limit":
        notes.append("The solver reached its iteration limit while the objective was falling.")
    return Fit(
        predictor=model,
        params=_as_used(params, width=anchor.width, **choice.setting._asdict()),
        prediction=model.predict(anchor.training.features),
        weight=solution.weights,
        residual=_residual(anchor, function),
        audit=classifier.audit(choice.held_out, anchor),
        safety=safety,
        convergence=solution.convergence,
        notes=tuple(notes),
    )


def _residual(anchor: Anchor, function: Expansion) -> Floats:
    residual: Floats = np.linalg.norm(function(anchor.features) - anchor.tether(), axis=1)
    return residual


def _as_used(params: KernelParams, **chosen: float | None) -> dict[str, Any]:
    known = {name: value for name, value in chosen.items() if name in type(params).model_fields}
    return params.model_copy(update=known).model_dump(by_alias=True)
