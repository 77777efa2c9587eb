"""The default learner: the paper's ℓ1 weights and tether, over a mix of candidates."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.baseline import BaselineFit
from safelabel.learning.auto.candidates import kernel_average
from safelabel.learning.auto.candidates.kernel_average import KernelAverage
from safelabel.learning.auto.candidates.student import Student
from safelabel.learning.auto.candidates.text import TextKernel
from safelabel.learning.auto.graph import Graph, ScaledRows, View
from safelabel.learning.auto.mixing import Candidate, Mix, Solution, Teacher, readable, reweight
from safelabel.learning.auto.model import AutoModel, Mixture, SemiSupervised, score_all
from safelabel.learning.auto.preparation import (
    ROWS_AT_ONCE,
    AllRows,
    Unlabeled,
    sample_size,
    student_rows,
)
from safelabel.learning.auto.tether import Islands, earned_slack, tether
from safelabel.learning.method import (
    Fit,
    HeldOut,
    Method,
    Params,
    Progress,
    Size,
    Streaming,
    TrainingSet,
    stage,
)
from safelabel.learning.novelty import Novelty, draw_background
from safelabel.learning.numerics.threads import Report, part_of

_SUPERVISED = "There are no unlabeled rows, so the model is supervised."
_FELL_BACK = (
    "On held-out labels the unlabeled rows did no good, so the model fell back to its "
    "supervised twin."
)

_LIBRARIES = 160 * 2**20
_SENTENCE_ENCODER, _EMBEDDING = 500 * 2**20, 3 * 4 * 384
"""Of the default one. A row's embedding is held up to three times while they are gathered."""


class AutoParams(Params):
    epsilon: float = Field(
        1.0,
        ge=1e-3,
        le=1e3,
        description="ε in the weight μ = 1 / (2|f − t| + ε). Smaller is closer to a pure ℓ1 loss.",
    )


def fit(training: TrainingSet, params: AutoParams, seed: int, progress: Progress) -> Fit:
    epsilon, labels = params.epsilon, training.labels

    # 1. The baseline, from the labeled rows alone.
    baseline = BaselineFit(
        training, params.scaling, epsilon, seed, stage(progress, "fitting the twin", 0, 0.25)
    )
    labeled, rows = baseline.labeled, baseline.labeled.copy_of
    safety = labeled.judge(baseline.held_out, baseline.held_out).without_gain()
    notes = [_SUPERVISED]
    solution, checks, semi_supervised = baseline.solution, baseline.held_out, None
    chosen, chances = _shares_of_baseline(baseline), baseline.held_out_probabilities
    weight = np.zeros(len(training.table))
    all_rows = AllRows.of(training, labeled, params.scaling, seed)

    if len(training.unlabeled):
        # 2. Mix it with what the unlabeled rows make possible.
        free = SemiSupervisedFit(training, baseline, all_rows, epsilon, seed, progress)
        # These scores find more wrong labels than the baseline's, even when the model falls back.
        checks, notes = free.mix.held_out, free.islands.notes()

        # 3. Tether that to the baseline, as loosely as its held-out gain has earned.
        free_scores = np.where(free.islands.sole_label[:, None], baseline.held_out, checks)
        slack, slack_without = earned_slack(free_scores, baseline.held_out, labeled)
        held_out = tether(free_scores, baseline.held_out, slack_without, epsilon)
        judged = labeled.judge(held_out, baseline.held_out)

        if slack > 0 and judged.gain_interval[1] > 0:
            # 4. Fit it with an ℓ1 weight on every row.
            weighting = stage(progress, "weighting the labels", 0.7, 0.75)
            safety, solution = judged, reweight(free.mix, labeled, epsilon, weighting)
            weight[free.unlabeled.rows] = free.student.pseudo_labels.mu[free.unlabeled.copy_of]
            calibration, chances = labeled.calibrate(held_out, training.supervision, solution.mu)
            semi_supervised = SemiSupervised(
                baseline_factor=free.mix.factors.get(baseline, 0.0),
                student=free.part(free.student, solution),
                shaped=free.part(free.shaped, solution),
                slack=slack,
                epsilon=epsilon,
                calibration=calibration,
                islands=free.islands.indicator,
            )
            chosen |= {"lambda": epsilon * (1 / slack - 1)} | _shares_of(free)
        else:
            safety, notes = replace(safety, verdict="fell_back"), [*notes, _FELL_BACK]
        del free  # Its kernels are large, and scoring needs the room.

    # 5. Score every row.
    weight[training.labeled] = solution.mu * training.supervision.weights
    novelty, held_out_novelty = _fit_novelty(baseline, training, seed)
    model = AutoModel(
        all_rows.scales, training.task, labels, baseline.model, semi_supervised, novelty
    )
    scored = training
    if training.scored is not None:
        scored, weight = training.only(training.scored), weight[training.scored]
    prediction, residual = score_all(model, scored, stage(progress, "scoring every row", 0.75, 1))
    return Fit(
        predictor=model,
        params=params.model_dump() | chosen,
        prediction=prediction,
        weight=weight,
        pseudo_labeled=False,
        residual=residual,
        held_out=HeldOut(chances, held_out_novelty, labeled.holdout),
        audit=training.task.audit(
            checks[rows], training.supervision, labeled.holdout, labeled.scale
        ),
        safety=safety,
        convergence=solution.convergence,
        notes=tuple(notes),
    )


def _fit_novelty(baseline: BaselineFit, training: TrainingSet, seed: int) -> tuple[Novelty, Floats]:
    """By the baseline, since pseudo-labels make rows of any class look like known ones."""
    labeled, background = baseline.labeled, None
    if len(rows := draw_background(training.unlabeled, bool(baseline.text), seed)):
        background = baseline.model.scales.rows(training.features[rows].baseline())
    return Novelty.fit(
        labeled.rows[labeled.copy_of],
        training.task.strata(labeled.labels),
        labeled.holdout,
        background,
        baseline.text.by_name() if baseline.text else None,
        baseline.held_out[labeled.copy_of].max(axis=1) if baseline.text else 0.0,
    )


def _shares_of_baseline(baseline: BaselineFit) -> dict[str, Any]:
    candidates, kernels = (
        baseline.mix.by_name(),
        readable(baseline.kernels.by_name() if baseline.kernels else {}),
    )
    return {
        "lambda": None,
        "candidates": candidates,
        "twin_candidates": candidates,
        "kernels": kernels,
        "twin_kernels": kernels,
        "text": _text_shares(baseline.text) if baseline.text else None,
    }


class SemiSupervisedFit:
    def __init__(
        self,
        training: TrainingSet,
        baseline: BaselineFit,
        all_rows: AllRows,
        epsilon: float,
        seed: int,
        progress: Progress,
    ) -> None:
        labeled = baseline.labeled
        self.unlabeled = unlabeled = Unlabeled.draw(training, baseline.model.scales, labeled, seed)
        rows_of: dict[Teacher, ScaledRows] = {baseline: unlabeled.distinct}

        # Kernels on the scales, axes and graphs of all rows. Text alone gains nothing from them,
        # unless it has more labels than the text candidate can hold.
        self.shaped, self.islands = None, Islands.none(labeled)
        if baseline.kernels or len(labeled.points) > recipe.EXACT_POINTS:
            shaping = stage(progress, "shaping kernels", 0.25, 0.55)
            self.shaped, self.islands = _shape_kernels(training, all_rows, seed, shaping)
            rescaled = all_rows.scales.rows(
                training.features.blocks[unlabeled.firsts], memo=training.memo
            )
            rows_of = {self.shaped: rescaled, **rows_of}

        # They and the baseline teach a student, which gives unlabeled rows targets and weights.
        teaching = stage(progress, "weighting unlabeled rows", 0.55, 0.7)
        teachers = Mix.of(list(rows_of), labeled, recipe.SHAPED_FAVOUR)
        taught = [
            teachers.factors[each] * each.without_each_fold(rows)
            for each, rows in rows_of.items()
            if each in teachers.factors
        ]
        self.student = Student(
            labeled, unlabeled, np.sum(taught, axis=0), baseline.text, epsilon, teaching
        )

        # The student keeps a share, so that the weights of the unlabeled rows always act.
        favour = recipe.STUDENT_FAVOUR_ON_TEXT if baseline.text else recipe.STUDENT_FAVOUR
        self.mix = Mix.of([self.student, *teachers.shares], labeled, favour, recipe.SURE_SHARE)

    def part(self, candidate: Candidate | None, solution: Solution) -> Mixture:
        if candidate not in solution.terms:
            return Mixture((), ())
        return Mixture((solution.terms[candidate],), (self.mix.factors[candidate],))


def _text_shares(text: TextKernel) -> dict[str, float]:
    in_api = {"table": "table", "embedding": "meaning", "ngrams": "spelling"}
    return readable({in_api[block]: share for block, share in text.by_name().items()})


def _shares_of(free: SemiSupervisedFit) -> dict[str, Any]:
    shares: dict[str, Any] = {"candidates": free.mix.by_name()}
    if free.shaped and free.shaped in free.mix.shares:
        shares["kernels"] = readable(free.shaped.by_name())
    return shares


def peak_memory(size: Size) -> int:
    nodes = min(size.rows, sample_size(size.rows - size.labels))
    landmarks = min(size.labels, recipe.LANDMARKS)
    rows = size.rows * max(4 * size.features, 40 * size.classes + 40)
    in_work = min(size.rows, 2 * ROWS_AT_ONCE) * 32 * size.features
    graphs = nodes * (3_000 + 40 * size.features + 48 * size.classes)
    labels = size.labels * (64 * landmarks + 32 * size.features + 800 * size.classes)
    centres = min(size.rows, recipe.STUDENT_ROWS + recipe.LANDMARKS)
    student = (28 if size.texts else 16) * centres**2
    texts = size.texts and _SENTENCE_ENCODER + size.texts * size.rows * _EMBEDDING
    kernels = graphs + labels + 160 * landmarks**2
    return _LIBRARIES + rows + in_work + kernels + student + texts


METHOD = Method(
    name="auto",
    summary="Mixes kernels, trees and text models, weights every row, and falls back to its twin.",
    params=AutoParams,
    fit=fit,
    max_labels=recipe.MAX_LABELS,
    memory=peak_memory,
    has_baseline_pipeline=True,
    streaming=Streaming(recipe.SAMPLED_ONE_IN * recipe.LARGEST_SAMPLE, student_rows, score_all),
)


def _shape_kernels(
    training: TrainingSet, all_rows: AllRows, seed: int, report: Report
) -> tuple[KernelAverage, Islands]:
    labeled, memo = all_rows.labeled, training.memo
    sample = all_rows.scales.rows(training.features.blocks[all_rows.sample]).table
    graph = memo(Graph.build, sample, View(), recipe.NEIGHBOURS)
    plain = kernel_average.kernels_from_labels(labeled)
    shaped = kernel_average.kernels_from_all_rows(
        labeled, sample, graph, plain[0], seed, memo, part_of(report, 0.05, 0.5)
    )
    # Many labels give the baseline much the same scales as all rows would.
    kernels = shaped if len(labeled.points) > recipe.EXHAUSTIVE else plain + shaped
    is_large = len(training.table) > recipe.DOUBLE_PRECISION_ROWS
    average = KernelAverage(
        "kernels on all rows", kernels, labeled, part_of(report, 0.5, 1), is_large
    )
    return average, Islands.find(graph, labeled)
