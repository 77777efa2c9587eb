"""Wang and Chen's safety-aware SSCCM: its objective plus w Σ_u ‖f − g‖², with g from LS-SVM.

The form of w and its grid are our reconstruction.
"""

from pydantic import Field

from app.learning.dense.machine import Machine
from app.learning.dense.params import SEARCHED, given_or
from app.learning.dense.problem import Problem
from app.learning.dense.refitting import Refitting
from app.learning.methods import lssvm, ssccm

_TETHERS = (0.1, 1.0, 10.0, 1_000.0)
"""In units of λ₂: from nearly SSCCM to nearly LS-SVM."""


class SaSsccmParams(ssccm.SsccmParams):
    w: float | None = Field(
        None, ge=0, le=1e12, description=f"The pull of unlabeled rows toward LS-SVM. {SEARCHED}"
    )


def settings(params: SaSsccmParams) -> list[SaSsccmParams]:
    grid = tuple(params.lambda2 * tether for tether in _TETHERS)
    return [params.model_copy(update={"w": w}) for w in given_or(params.w, grid)]


def solve(problem: Problem, params: SaSsccmParams) -> Machine:
    assert params.w is not None
    return ssccm.solve(problem, params, tether=params.w)


METHOD = Refitting(lssvm.anchor, solve, settings).as_method(
    name="sa-ssccm",
    summary="SSCCM tied to LS-SVM, as tightly as cross-validation finds best.",
    params=SaSsccmParams,
    twin="lssvm",
)
