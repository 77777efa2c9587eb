"""The default learner: the paper's ℓ1 weights and tether, over a mix of candidates.

The steps are numbered as in docs/method/auto.md.
"""

from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from pydantic import Field

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.baseline import BaselineFit
from safelabel.learning.auto.candidates import CANDIDATES
from safelabel.learning.auto.candidates.candidate import Teacher
from safelabel.learning.auto.candidates.kernel_average import KernelAverage, Shortlist
from safelabel.learning.auto.candidates.kernel_ridge import (
    kernels_from_all_rows,
    kernels_from_labels,
)
from safelabel.learning.auto.candidates.student import Student
from safelabel.learning.auto.graph import Graph, ScaledRows, View
from safelabel.learning.auto.mixing import Mix, MixFit, fit_mix, readable
from safelabel.learning.auto.model import AutoModel, SemiSupervised, score_all
from safelabel.learning.auto.pilot import piloted
from safelabel.learning.auto.preparation import (
    ROWS_AT_ONCE,
    AllRows,
    Unlabeled,
    sample_size,
)
from safelabel.learning.auto.tether import Islands, earned_slack, tether
from safelabel.learning.method import (
    Fit,
    HeldOut,
    Params,
    Predictor,
    Progress,
    RowScores,
    Size,
    TrainingSet,
    stage,
)
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.tasks.task import LabelAudit, Safety
from safelabel.threads import Report, part_of

_SUPERVISED = "There are no unlabeled rows, so the model is supervised."
_FELL_BACK = (
    "On held-out labels the unlabeled rows did no good, so the model fell back to its baseline."
)

_LIBRARIES = 160 * 2**20

M = TypeVar("M", bound=Predictor)


class AutoParams(Params):
    epsilon: float = Field(
        1.0,
        ge=1e-3,
        le=1e3,
        description="ε in the weight μ = 1 / (2r + ε). Smaller lets the weights differ more.",
    )


@dataclass(frozen=True)
class _Outcome:
    """What became of the unlabeled rows. Without their help it is all the baseline's."""

    semi_supervised: SemiSupervised | None
    fitted: MixFit
    weights: Floats
    """(n,) the μ of the unlabeled rows that have a term in the fit, and 0 elsewhere."""
    audit: LabelAudit
    held_out: Floats
    """(p, c) scores."""
    held_out_probabilities: Floats
    safety: Safety
    choices: dict[str, Any]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, baseline: BaselineFit, n_rows: int) -> Self:
        return cls(
            semi_supervised=None,
            fitted=baseline.fitted,
            weights=np.zeros(n_rows),
            audit=baseline.audit,
            held_out=baseline.held_out,
            held_out_probabilities=baseline.held_out_probabilities,
            safety=baseline.labeled.judge(baseline.held_out, baseline.held_out).without_gain(),
            choices=baseline.choices(),
            notes=(_SUPERVISED,),
        )

    def fallen_back(self, islands: Islands) -> Self:
        safety = replace(self.safety, verdict="fell_back")
        return replace(self, safety=safety, notes=(*islands.notes(), _FELL_BACK))


@dataclass(frozen=True)
class Learned(Generic[M]):
    """A `Fit` before the training rows are scored."""

    model: M
    params: dict[str, Any]
    weights: Floats
    """(n,) the μ of each row that has a term in the fit, and 0 elsewhere."""
    held_out_logs: Floats
    """(l, c) the model's scores, times `scale`."""
    scale: float
    held_out: HeldOut
    audit: LabelAudit
    safety: Safety
    convergence: Convergence
    notes: tuple[str, ...]

    def with_scores(self, training: TrainingSet, scores: RowScores) -> Fit:
        rows = training.rows_to_score
        weights = self.weights if rows is None else self.weights[rows]
        return Fit(
            predictor=self.model,
            params=self.params,
            prediction=scores.prediction,
            weight=weights,
            pseudo_labeled=False,
            residual=scores.residual,
            held_out=self.held_out,
            audit=self.audit,
            safety=self.safety,
            convergence=self.convergence,
            notes=self.notes,
            potential_weight=np.where(weights > 0, np.nan, scores.potential_weight),
            weak=scores.weak,
        )


def fit(training: TrainingSet, params: AutoParams, seed: int, progress: Progress) -> Fit:
    learned = learn(training, params, seed, progress)
    report = stage(progress, "scoring every row", 0.75, 1)
    return learned.with_scores(training, score_all(learned.model, training.to_score, report))


def learn(
    training: TrainingSet, params: AutoParams, seed: int, progress: Progress
) -> Learned[AutoModel]:
    training = piloted(training, params.scaling, seed)
    epsilon, supervision, task = params.epsilon, training.supervision, training.task

    # 1. The baseline, from the labeled rows alone.
    report = stage(progress, "fitting the baseline", 0, 0.25)
    baseline = BaselineFit.fit(training, params.scaling, epsilon, seed, report)
    labeled = baseline.labeled
    all_rows = AllRows.of(training, labeled, params.scaling, seed)

    outcome = _Outcome.of(baseline, len(training.table))
    if len(training.unlabeled):
        outcome = _with_unlabeled(training, baseline, all_rows, epsilon, seed, progress)

    novelty, held_out_novelty = baseline.fit_novelty(training, seed)
    model = AutoModel(
        all_rows.scales, task, training.labels, baseline.model, outcome.semi_supervised, novelty
    )
    outcome.weights[training.labeled] = outcome.fitted.mu * supervision.weights
    return Learned(
        model=model,
        params=params.model_dump() | outcome.choices,
        weights=outcome.weights,
        held_out_logs=labeled.scale * outcome.held_out[labeled.copy_of],
        scale=labeled.scale,
        held_out=HeldOut(
            outcome.held_out_probabilities,
            held_out_novelty,
            labeled.holdout,
            task.answer(outcome.held_out_probabilities),
            task.answer(baseline.held_out_probabilities),
        ),
        audit=outcome.audit,
        safety=outcome.safety,
        convergence=Convergence((outcome.fitted.objective,), "closed_form"),
        notes=outcome.notes,
    )


def _with_unlabeled(
    training: TrainingSet,
    baseline: BaselineFit,
    all_rows: AllRows,
    epsilon: float,
    seed: int,
    progress: Progress,
) -> _Outcome:
    labeled = baseline.labeled

    # 2. Kernels from all rows. Text alone gains nothing from them, unless it has more labels than
    # the text candidate can hold.
    kernels, islands = None, Islands.none(labeled)
    if baseline.kernels or len(labeled.points) > recipe.EXACT_POINTS:
        report = stage(progress, "shaping kernels", 0.25, 0.55)
        shortlist, islands = _shape_kernels(training, all_rows, seed, part_of(report, 0, 0.5))
        if _is_hopeless(shortlist, baseline):
            return _Outcome.of(baseline, len(training.table)).fallen_back(islands)
        is_large = len(training.table) > recipe.DOUBLE_PRECISION_ROWS
        kernels = KernelAverage.fit(
            "kernels on all rows", shortlist, all_rows.labeled, part_of(report, 0.5, 1), is_large
        )

    # 3. They and the baseline teach the student, and all three are mixed.
    report = stage(progress, "weighting unlabeled rows", 0.55, 0.7)
    student, mix = _teach(training, baseline, kernels, all_rows, epsilon, seed, report)

    # 4. The tether to the baseline, as slack as the mix's held-out gain has earned.
    return _tether(training, baseline, mix, student, kernels, islands, epsilon, progress)


def _shape_kernels(
    training: TrainingSet, all_rows: AllRows, seed: int, report: Report
) -> tuple[Shortlist, Islands]:
    """On the scales, axes and graphs of all rows."""
    labeled, memo = all_rows.labeled, training.memo
    sample = all_rows.scales.rows(training.features.blocks[all_rows.sample]).table
    graph = memo(Graph.build, sample, View(), recipe.NEIGHBOURS)
    shaped = kernels_from_all_rows(labeled, sample, graph, seed, memo, part_of(report, 0.1, 1))
    # Many labels give the baseline much the same scales as all rows would.
    has_many = len(labeled.points) > recipe.EXHAUSTIVE
    kernels = shaped if has_many else kernels_from_labels(labeled) + shaped
    return Shortlist.of(kernels, labeled), Islands.find(graph, labeled)


def _is_hopeless(shaped: Shortlist, baseline: BaselineFit) -> bool:
    """Unlabeled rows that cannot help a sample of a table's labels will not help many more."""
    has_many = len(baseline.labeled.points) > recipe.LANDMARKS
    own = None if baseline.text else baseline.kernels
    return has_many and own is not None and shaped.trails(own.shortlist)


def _teach(
    training: TrainingSet,
    baseline: BaselineFit,
    kernels: KernelAverage | None,
    all_rows: AllRows,
    epsilon: float,
    seed: int,
    report: Report,
) -> tuple[Student, Mix]:
    labeled = baseline.labeled
    unlabeled = Unlabeled.draw(training, baseline.model.scales, labeled, seed)
    rows_of: dict[Teacher, ScaledRows] = {}
    if kernels:
        blocks = training.features.blocks[unlabeled.firsts]
        rows_of[kernels] = all_rows.scales.rows(blocks, training.memo)
    rows_of[baseline] = unlabeled.distinct
    teachers = Mix.of(list(rows_of), labeled, recipe.SHAPED_FAVOUR)
    taught = teachers.without_each_fold(rows_of)
    student = Student.fit(labeled, unlabeled, taught, baseline.text, epsilon, report)
    # The student keeps a share, so that the weights of the unlabeled rows always act.
    favour = recipe.STUDENT_FAVOUR_ON_TEXT if baseline.text else recipe.STUDENT_FAVOUR
    return student, Mix.of([student, *teachers.shares], labeled, favour, recipe.SURE_SHARE)


def _tether(
    training: TrainingSet,
    baseline: BaselineFit,
    mix: Mix,
    student: Student,
    kernels: KernelAverage | None,
    islands: Islands,
    epsilon: float,
    progress: Progress,
) -> _Outcome:
    """Fall back to the baseline, or else fit the mix with a weight on every row."""
    labeled = baseline.labeled
    scores = np.where(islands.sole_label[:, None], baseline.held_out, mix.held_out)
    audit = labeled.audit(mix.held_out, training.supervision)
    slack, slack_without = earned_slack(scores, baseline.held_out, labeled, audit.noise.rate)
    held_out = tether(scores, baseline.held_out, slack_without, epsilon)
    safety = labeled.judge(held_out, baseline.held_out)
    # The mix's scores find more wrong labels than the baseline's, even when the model falls back.
    outcome = replace(_Outcome.of(baseline, len(training.table)), audit=audit)
    if not (slack > 0 and safety.gain_interval[1] > 0):
        return outcome.fallen_back(islands)

    report = stage(progress, "weighting the labels", 0.7, 0.75)
    fitted = fit_mix(mix, labeled, audit, epsilon, report)
    assert fitted.pseudo_mu is not None
    calibration, probabilities = labeled.calibrate(held_out, training.supervision, fitted.mu)
    outcome.weights[student.unlabeled.rows] = fitted.pseudo_mu[student.unlabeled.copy_of]
    choices = {"lambda": epsilon * (1 / slack - 1), "candidates": mix.by_name()}
    if kernels and kernels in mix.shares:
        choices["kernels"] = readable(kernels.by_name())
    return replace(
        outcome,
        semi_supervised=SemiSupervised(
            baseline_factor=mix.factors.get(baseline, 0.0),
            student=fitted.mixture(student),
            shaped=fitted.mixture(kernels),
            slack=slack,
            epsilon=epsilon,
            calibration=calibration,
            islands=islands.indicator,
        ),
        fitted=fitted,
        held_out=held_out,
        held_out_probabilities=probabilities,
        safety=safety,
        choices=outcome.choices | choices,
        notes=tuple(islands.notes()),
    )


def peak_memory(size: Size) -> int:
    """The factors count live arrays, and err high on two threads."""
    nodes = min(size.rows, sample_size(size.rows - size.labels))
    graphs = nodes * (3_000 + 40 * size.features + 48 * size.classes)
    rows = size.rows * max(4 * size.features, 40 * size.classes + 40)
    in_work = (size.labels + min(size.rows, 2 * ROWS_AT_ONCE)) * 32 * size.features
    candidates = sum(kind.memory(size) for kind in CANDIDATES) + Student.memory(size)
    return _LIBRARIES + rows + in_work + graphs + candidates
