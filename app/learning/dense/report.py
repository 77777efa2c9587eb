"""What is reported about a fit of one of the paper's methods."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.learning.contract import Convergence, Fit, Floats, Ints
from app.learning.dense.anchor import Anchor
from app.learning.dense.coding import decode
from app.learning.dense.kernels import Expansion
from app.learning.dense.lineage import GraphSystem, Lineage
from app.learning.dense.model import Classifier, KernelModel
from app.learning.dense.params import ANCHOR_RIDGE, GraphParams, KernelParams
from app.learning.dense.reweighting import Solution
from app.learning.dense.search import Choice
from app.learning.safety import judge, own_twin


def supervised_fit(anchor: Anchor, params: KernelParams, lineage: Lineage | None = None) -> Fit:
    model = KernelModel.of(anchor, lineage=lineage)
    return Fit(
        predictor=model,
        params=as_used(params, width=anchor.width),
        prediction=model.predict(anchor.training.features),
        weight=None,
        residual=_residual(anchor, model),
        audit=model.twin.audit(anchor.held_out, anchor),
        safety=own_twin(decode(anchor.held_out), anchor.training.labels),
        convergence=anchor.convergence,
        notes=_solver_notes(anchor.convergence),
    )


def semi_supervised_fit(
    anchor: Anchor,
    model: KernelModel,
    params: dict[str, Any],
    held_out: Floats,
    nested: Ints,
    convergence: Convergence,
) -> Fit:
    """`nested` are held-out classes, with each fold left out of any choice of setting too."""
    safety = judge(nested, decode(anchor.held_out), anchor.training.labels, anchor.copy_of)
    notes = _solver_notes(convergence)
    if safety.gain_interval[1] < 0:
        notes = ("On held-out labels this model is worse than its supervised twin.", *notes)
    return Fit(
        predictor=model,
        params=params,
        prediction=model.predict(anchor.training.features),
        weight=None,
        residual=_residual(anchor, model),
        audit=model.classifier.audit(held_out, anchor),
        safety=safety,
        convergence=convergence,
        notes=notes,
    )


def graph_fit(anchor: Anchor, params: GraphParams, choice: Choice, solution: Solution) -> Fit:
    alpha = choice.manifold.to_alpha @ solution.coefficients
    function = Expansion(anchor.function.kernel, anchor.features, alpha)
    gamma_a, gamma_i, _ = choice.setting
    graph = GraphSystem(solution.pull, gamma_a, gamma_i, params.neighbors, anchor.training.labeled)
    model = KernelModel.of(
        anchor,
        Classifier.calibrated(function, choice.held_out, anchor),
        Lineage(anchor.targets, ANCHOR_RIDGE, graph),
    )
    used = as_used(params, width=anchor.width, **choice.setting._asdict())
    fit = semi_supervised_fit(
        anchor, model, used, choice.held_out, choice.nested, solution.convergence
    )
    return replace(fit, weight=solution.weights)


def as_used(params: KernelParams, **chosen: float | None) -> dict[str, Any]:
    known = {name: value for name, value in chosen.items() if name in type(params).model_fields}
    return params.model_copy(update=known).model_dump(by_alias=True)


def _residual(anchor: Anchor, model: KernelModel) -> Floats:
    outputs = model.classifier.outputs(anchor.features)
    residual: Floats = np.linalg.norm(outputs - anchor.tether(), axis=1)
    return residual


def _solver_notes(convergence: Convergence) -> tuple[str, ...]:
    if convergence.stopped != "iteration_limit":
        return ()
    return ("The solver reached its iteration limit while the objective was falling.",)
