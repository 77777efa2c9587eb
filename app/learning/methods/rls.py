"""Regularised least squares: min Σ_l (f − y)² + γ_A αᵀKα."""

from pydantic import Field

from app.learning.contract import Fit, Method, Progress, TrainingSet
from app.learning.dense.anchor import fit_anchor
from app.learning.dense.model import KernelModel, supervised_fit
from app.learning.dense.params import ANCHOR_RIDGE, MAX_ROWS, KernelParams


class RlsParams(KernelParams):
    gamma_a: float = Field(
        ANCHOR_RIDGE, ge=1e-9, le=1e9, description="γ_A, the ridge on the kernel norm."
    )


def fit(training: TrainingSet, params: RlsParams, seed: int, progress: Progress) -> Fit:
    progress("fitting", 0)
    anchor = fit_anchor(training, params, seed, ridge=params.gamma_a)
    # At the optimum y − f = γ_A α, which reduces the objective to γ_A αᵀy.
    objective = params.gamma_a * float((anchor.function.alpha * anchor.targets).sum())
    return supervised_fit(anchor, params, objective)


METHOD = Method(
    name="rls",
    summary="Regularised least squares on the labeled rows alone.",
    params=RlsParams,
    fit=fit,
    predictor=KernelModel,
    twin="rls",
    max_labels=MAX_ROWS,
    memory=lambda size: 12 * 8 * size.labels**2,
)
