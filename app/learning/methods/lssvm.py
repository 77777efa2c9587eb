"""The least-squares SVM: min ‖f‖² + λ₁ Σ_l ‖f − y‖², which is RLS with a free intercept."""

from functools import partial

from pydantic import Field

from app.learning.contract import Fit, Method, Progress, TrainingSet
from app.learning.dense.anchor import Anchor, fit_anchor
from app.learning.dense.least_squares import fit_lssvm
from app.learning.dense.memory import kernel_over_labels
from app.learning.dense.model import KernelModel
from app.learning.dense.params import MAX_ROWS, KernelParams
from app.learning.dense.report import supervised_fit


class LssvmParams(KernelParams):
    lambda1: float = Field(
        100, ge=1e-9, le=1e9, description="λ₁, the cost of a labeled row's loss."
    )


def anchor(training: TrainingSet, params: LssvmParams, seed: int) -> Anchor:
    return fit_anchor(training, params, seed, partial(fit_lssvm, costs=params.lambda1))


def fit(training: TrainingSet, params: LssvmParams, seed: int, progress: Progress) -> Fit:
    progress("fitting", 0)
    return supervised_fit(anchor(training, params, seed), params)


METHOD = Method(
    name="lssvm",
    summary="Least squares with an intercept, on the labeled rows alone.",
    params=LssvmParams,
    fit=fit,
    predictor=KernelModel,
    twin="lssvm",
    max_labels=MAX_ROWS,
    memory=kernel_over_labels,
)
