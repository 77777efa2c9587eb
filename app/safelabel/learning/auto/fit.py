"""The default learner: the paper's ℓ1 weights and tether, over a mix of candidates."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.confidence import audit, calibrate
from safelabel.learning.auto.memory import peak_memory
from safelabel.learning.auto.mixing import readable
from safelabel.learning.auto.model import AutoModel, Departure
from safelabel.learning.auto.preparation import AllRows, extras_of, student_rows
from safelabel.learning.auto.reweighting import reweight
from safelabel.learning.auto.scoring import score_all
from safelabel.learning.auto.tether import earned_freedom, tether
from safelabel.learning.auto.twin import TwinFit
from safelabel.learning.auto.untethered import UntetheredFit
from safelabel.learning.contract import (
    Fit,
    HeldOut,
    Method,
    Params,
    Progress,
    Streaming,
    TrainingSet,
    stage,
)
from safelabel.learning.evaluation.verdict import judge, own_twin
from safelabel.learning.novelty import Novelty, draw_crowd

_SUPERVISED = "There are no unlabeled rows, so the model is supervised."
_FELL_BACK = (
    "On held-out labels the unlabeled rows did no good, so the model fell back to its "
    "supervised twin."
)


class AutoParams(Params):
    epsilon: float = Field(
        1.0,
        ge=1e-3,
        le=1e3,
        description="ε in the weight μ = 1 / (2|f − t| + ε). Smaller is closer to a pure ℓ1 loss.",
    )


def fit(training: TrainingSet, params: AutoParams, seed: int, progress: Progress) -> Fit:
    epsilon, labels = params.epsilon, training.labels

    # 1. The twin, from the labeled rows alone.
    twin = TwinFit(
        training, params.scaling, epsilon, seed, stage(progress, "fitting the twin", 0, 0.25)
    )
    labeled, rows = twin.labeled, twin.labeled.copy_of
    twin_classes = twin.held_out[rows].argmax(axis=1)
    safety, notes = own_twin(twin_classes, labels, labeled.holdout), [_SUPERVISED]
    solution, checks, departure = twin.solution, twin.held_out, None
    chosen, chances = _shares_of_twin(twin), twin.held_out_probabilities
    weight = np.zeros(len(training.features))
    all_rows = AllRows.of(training, labeled, params.scaling, seed)

    if len(training.unlabeled):
        # 2. Mix it with what the unlabeled rows make possible.
        free = UntetheredFit(training, twin, all_rows, epsilon, seed, progress)
        # These scores find more wrong labels than the twin's, even when the model falls back.
        checks, notes = free.mix.held_out, free.islands.notes()

        # 3. Tether that to the twin, as loosely as its held-out gain has earned.
        free_scores = np.where(free.islands.sole_label[:, None], twin.held_out, checks)
        freedom, freedom_without = earned_freedom(free_scores, twin.held_out, labeled)
        held_out = tether(free_scores, twin.held_out, freedom_without, epsilon)[rows]
        judged = judge(held_out.argmax(axis=1), twin_classes, labels, labeled.holdout)

        if freedom > 0 and judged.gain_interval[1] > 0:
            # 4. Fit it with an ℓ1 weight on every row.
            weighting = stage(progress, "weighting the labels", 0.7, 0.75)
            safety, solution = judged, reweight(free.mix, labeled, epsilon, weighting)
            weight[free.unlabeled.rows] = free.student.pseudo_labels.mu[free.unlabeled.copy_of]
            calibration, chances = calibrate(held_out, solution.mu, training, labeled)
            departure = Departure(
                twin_factor=free.mix.factors.get(twin, 0.0),
                student=free.part(free.student, solution),
                shaped=free.part(free.shaped, solution),
                freedom=freedom,
                epsilon=epsilon,
                calibration=calibration,
                islands=free.islands.indicator,
            )
            chosen |= {"lambda": epsilon * (1 / freedom - 1)} | _shares_of(free)
        else:
            safety, notes = replace(safety, verdict="fell_back"), [*notes, _FELL_BACK]
        del free  # Its kernels are large, and scoring needs the room.

    # 5. Score every row.
    weight[training.labeled] = solution.mu * training.credence
    novelty, held_out_novelty = _fit_novelty(twin, training, seed)
    model = AutoModel(all_rows.scales, labels, twin.model, departure, novelty)
    scored = training
    if training.described is not None:
        scored, weight = training.only(training.described), weight[training.described]
    prediction, residual = score_all(model, scored, stage(progress, "scoring every row", 0.75, 1))
    return Fit(
        predictor=model,
        params=params.model_dump() | chosen,
        prediction=prediction,
        weight=weight,
        pseudo_labeled=False,
        residual=residual,
        held_out=HeldOut(chances, held_out_novelty, labeled.holdout),
        audit=audit(checks[rows], training, labeled),
        safety=safety,
        convergence=solution.convergence,
        notes=tuple(notes),
    )


def _fit_novelty(twin: TwinFit, training: TrainingSet, seed: int) -> tuple[Novelty, Floats]:
    """By the twin, since pseudo-labels make rows of any class look like those of a known one."""
    labeled, crowd = twin.labeled, None
    if len(rows := draw_crowd(training.unlabeled, bool(twin.text), seed)):
        extras = extras_of(training, rows)
        crowd = twin.model.scales.rows(extras.twin_features, extras.texts)
    return Novelty.fit(
        labeled.rows[labeled.copy_of],
        labeled.labels,
        labeled.holdout,
        crowd,
        twin.text.by_name() if twin.text else None,
        twin.held_out[labeled.copy_of].max(axis=1) if twin.text else 0.0,
    )


def _shares_of_twin(twin: TwinFit) -> dict[str, Any]:
    candidates, kernels = (
        twin.mix.by_name(),
        readable(twin.kernels.by_name() if twin.kernels else {}),
    )
    return {
        "lambda": None,
        "candidates": candidates,
        "twin_candidates": candidates,
        "kernels": kernels,
        "twin_kernels": kernels,
        "text": readable(twin.text.by_name()) if twin.text else None,
    }


def _shares_of(free: UntetheredFit) -> dict[str, Any]:
    shares: dict[str, Any] = {"candidates": free.mix.by_name()}
    if free.shaped and free.shaped in free.mix.shares:
        shares["kernels"] = readable(free.shaped.by_name())
    return shares


METHOD = Method(
    name="auto",
    summary="Mixes kernels, trees and text models, weights every row, and falls back to its twin.",
    params=AutoParams,
    fit=fit,
    max_labels=recipe.MAX_LABELS,
    memory=peak_memory,
    takes_extras=True,
    streaming=Streaming(recipe.SAMPLED_ONE_IN * recipe.LARGEST_SAMPLE, student_rows, score_all),
)
