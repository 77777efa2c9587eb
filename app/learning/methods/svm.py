"""The support vector machine: min ½‖f‖² + C₁ Σ_l max(0, 1 − yf), one class against the rest."""

from functools import partial

from pydantic import Field

from app.learning.contract import Fit, Method, Progress, TrainingSet
from app.learning.dense.anchor import Anchor, fit_anchor
from app.learning.dense.margin import fit_svm
from app.learning.dense.memory import kernel_over_labels
from app.learning.dense.model import KernelModel
from app.learning.dense.params import MAX_ROWS, KernelParams
from app.learning.dense.report import supervised_fit


class SvmParams(KernelParams):
    c1: float = Field(100, ge=1e-9, le=1e6, description="C₁, the cost of a labeled row's loss.")


def anchor(training: TrainingSet, params: SvmParams, seed: int) -> Anchor:
    return fit_anchor(training, params, seed, partial(fit_svm, cost=params.c1))


def fit(training: TrainingSet, params: SvmParams, seed: int, progress: Progress) -> Fit:
    progress("fitting", 0)
    return supervised_fit(anchor(training, params, seed), params)


METHOD = Method(
    name="svm",
    summary="A support vector machine on the labeled rows alone.",
    params=SvmParams,
    fit=fit,
    predictor=KernelModel,
    twin="svm",
    max_labels=MAX_ROWS,
    memory=kernel_over_labels,
)
