"""Regularised least squares: min Σ_l (f − y)² + γ_A αᵀKα."""

from functools import partial

from pydantic import Field

from app.learning.contract import Fit, Method, Progress, TrainingSet
from app.learning.dense.anchor import fit_anchor
from app.learning.dense.least_squares import fit_rls
from app.learning.dense.lineage import Lineage
from app.learning.dense.memory import kernel_over_labels
from app.learning.dense.model import KernelModel
from app.learning.dense.params import ANCHOR_RIDGE, MAX_ROWS, KernelParams
from app.learning.dense.report import supervised_fit


class RlsParams(KernelParams):
    gamma_a: float = Field(
        ANCHOR_RIDGE, ge=1e-9, le=1e9, description="γ_A, the ridge on the kernel norm."
    )


def fit(training: TrainingSet, params: RlsParams, seed: int, progress: Progress) -> Fit:
    progress("fitting", 0)
    anchor = fit_anchor(training, params, seed, partial(fit_rls, ridge=params.gamma_a))
    return supervised_fit(anchor, params, Lineage(anchor.targets, params.gamma_a))


METHOD = Method(
    name="rls",
    summary="Regularised least squares on the labeled rows alone.",
    params=RlsParams,
    fit=fit,
    predictor=KernelModel,
    twin="rls",
    max_labels=MAX_ROWS,
    memory=kernel_over_labels,
)
