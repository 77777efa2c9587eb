"""What is reported about a fit of one of the paper's methods."""

from dataclasses import replace
from typing import Any

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.contract import Convergence, Fit, HeldOut, LabelAudit
from safelabel.learning.evaluation.mistakes import SlopePrior
from safelabel.learning.evaluation.risk import audit_labels
from safelabel.learning.evaluation.verdict import judge, own_twin
from safelabel.learning.paper.choice import Choice
from safelabel.learning.paper.coding import class_scores, decode
from safelabel.learning.paper.influence import LinearInfluence
from safelabel.learning.paper.model import Classifier, KernelModel
from safelabel.learning.paper.params import GraphParams, KernelParams
from safelabel.learning.paper.reweighting import Solution
from safelabel.learning.paper.twin import Twin


def supervised_fit(
    twin: Twin, params: KernelParams, linear_influence: LinearInfluence | None = None
) -> Fit:
    model = KernelModel.of(twin, linear_influence=linear_influence)
    return Fit(
        predictor=model,
        params=as_used(params, width=twin.width),
        prediction=model.predict(twin.training.features),
        weight=None,
        pseudo_labeled=False,
        residual=_residual(twin, model),
        held_out=_as_if_new(twin.held_out, twin, model),
        audit=_audit(twin.held_out, twin),
        safety=own_twin(decode(twin.held_out), twin.training.labels, twin.holdout),
        convergence=twin.convergence,
        notes=_solver_notes(twin.convergence),
    )


def semi_supervised_fit(
    twin: Twin,
    model: KernelModel,
    params: dict[str, Any],
    held_out: Floats,
    nested: Ints,
    convergence: Convergence,
) -> Fit:
    """`nested` are held-out classes, with each fold left out of any choice of setting too."""
    safety = judge(nested, decode(twin.held_out), twin.training.labels, twin.holdout)
    notes = _solver_notes(convergence)
    if safety.gain_interval[1] < 0:
        notes = ("On held-out labels this model is worse than its supervised twin.", *notes)
    return Fit(
        predictor=model,
        params=params,
        prediction=model.predict(twin.training.features),
        weight=None,
        pseudo_labeled=True,
        residual=_residual(twin, model),
        held_out=_as_if_new(held_out, twin, model),
        audit=_audit(held_out, twin),
        safety=safety,
        convergence=convergence,
        notes=notes,
    )


def graph_fit(params: GraphParams, choice: Choice, solution: Solution) -> Fit:
    twin, (function, influence) = choice.twin, choice.express(solution)
    model = KernelModel.of(twin, Classifier.calibrated(function, choice.held_out, twin), influence)
    used = as_used(params, width=twin.width, **choice.setting._asdict())
    fit = semi_supervised_fit(
        twin, model, used, choice.held_out, choice.nested, solution.convergence
    )
    return replace(fit, weight=solution.weights, notes=fit.notes + choice.notes)


def as_used(params: KernelParams, **chosen: float | None) -> dict[str, Any]:
    known = {name: value for name, value in chosen.items() if name in type(params).model_fields}
    return params.model_copy(update=known).model_dump(by_alias=True)


def _as_if_new(held_out: Floats, twin: Twin, model: KernelModel) -> HeldOut:
    probabilities = model.classifier.calibration.probabilities(class_scores(held_out))
    return HeldOut(probabilities, twin.novelty[1], twin.holdout)


def _audit(held_out: Floats, twin: Twin) -> LabelAudit:
    scores = class_scores(held_out)
    return audit_labels(scores, twin.training, twin.holdout, SlopePrior.for_any(scores))


def _residual(twin: Twin, model: KernelModel) -> Floats:
    outputs = model.classifier.outputs(twin.features)
    residual: Floats = np.linalg.norm(outputs - twin.tether(), axis=1)
    return residual


def _solver_notes(convergence: Convergence) -> tuple[str, ...]:
    if convergence.stopped != "iteration_limit":
        return ()
    return ("The solver reached its iteration limit while the objective was falling.",)
