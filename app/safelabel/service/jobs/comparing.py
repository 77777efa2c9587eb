"""A comparison of methods: draw the folds, and store the findings after each method."""

import logging
from contextlib import suppress
from functools import lru_cache, partial

from safelabel.learning.evaluation.cautions import held_out_together
from safelabel.learning.evaluation.comparison import HeldOutAnswers, SharedFolds
from safelabel.learning.method import Progress
from safelabel.learning.methods import METHODS
from safelabel.model.memory import estimate
from safelabel.model.preparation import prepare
from safelabel.model.training import between, threads_for
from safelabel.schemas.jobs import DuelAnswer, Findings, MethodFailure, MethodResult
from safelabel.service.datasets.snapshot import Snapshot, load_keys
from safelabel.service.db.engine import UNAVAILABLE
from safelabel.service.db.tables import ComparisonJob
from safelabel.service.jobs.admission import require_trainable, table_of
from safelabel.service.jobs.attempts import Attempt
from safelabel.service.jobs.workspace import Reporter, Workspace, explain
from safelabel.tables.names import quote_some

logger = logging.getLogger(__name__)

_LOADED = 0.02

_FEW_LABELS = 30
"""With fewer, an accuracy near 80% is uncertain by more than 12 points either way."""


def compare(attempt: Attempt, workspace: Workspace) -> None:
    report = Reporter(attempt)
    with attempt.db.write() as session:
        job = attempt.hold_as(session, ComparisonJob)
        snapshot = Snapshot.model_validate(job.snapshot)
    extent = require_trainable(attempt.db, snapshot)
    smallest = min((METHODS[name] for name in job.methods), key=lambda m: estimate(m, extent))
    workspace.admit(smallest, extent)

    report("loading", 0)
    sentences = (
        workspace.sentences
        if any(METHODS[name].has_baseline_pipeline for name in job.methods)
        else None
    )
    table = table_of(attempt.db, snapshot, load_keys(attempt.db, snapshot))
    loader = partial(prepare, table, job.seed, sentences=sentences, labeled_classes=True)
    load = lru_cache(maxsize=1)(partial(loader, progress=between(report, 0, _LOADED)))
    # The folds must not depend on any method's parameters, and `scaling` changes the features.
    folds = SharedFolds.draw(load("auto").training, job.folds, job.seed)
    notes = held_out_together(load("auto").training) + load("auto").notes
    notes += notes_on_folds(folds, job.folds)
    answers: dict[str, HeldOutAnswers] = {}
    failures: dict[str, str] = {}

    def store(*, ended: bool = False) -> None:
        findings = tabulate_findings(folds, answers, failures, notes).model_dump(mode="json")
        with attempt.db.write() as session:
            held = attempt.hold_as(session, ComparisonJob)
            held.findings = findings
            if ended and answers:
                held.progress = 1
                held.finish("succeeded")
            elif ended:
                held.finish("failed", "Every method failed.")

    for name in job.methods:
        with suppress(*UNAVAILABLE):
            store()
        method = METHODS[name]
        params = method.params.model_validate(job.params.get(name, {}))
        training = load(params.scaling).training
        try:
            workspace.admit(method, extent)
            with threads_for(training):
                progress = _share_of(report, job.methods, name)
                answers[name] = folds.try_method(method, params, training, job.seed, progress)
        except Exception as error:
            logger.exception("A method failed", extra={"job": job.id, "method": name})
            failures[name] = explain(error)
    store(ended=True)


def _share_of(report: Reporter, methods: list[str], name: str) -> Progress:
    share = (1 - _LOADED) / len(methods)
    start = _LOADED + share * methods.index(name)
    return lambda stage, done: report(f"{name}, {stage}", start + share * done)


def tabulate_findings(
    folds: SharedFolds,
    answers: dict[str, HeldOutAnswers],
    failures: dict[str, str],
    notes: list[str],
) -> Findings:
    def merit(name: str) -> tuple[float, float]:
        # Rounded, or the order of a sum would decide between equals.
        balanced = round(folds.balanced_accuracy(answers[name]).value, 12)
        return folds.accuracy(answers[name]).value, balanced

    ranked = sorted(answers, key=merit, reverse=True)
    return Findings(
        folds=len(folds.folds),
        scored_labels=len(folds.labels),
        results=[_result(folds, name, answers[name], answers[ranked[0]]) for name in ranked],
        failures=[MethodFailure(method=name, error=error) for name, error in failures.items()],
        notes=notes,
    )


def notes_on_folds(folds: SharedFolds, folds_asked: int) -> list[str]:
    notes = []
    scored = set(folds.labels.tolist())
    if unscored := [name for label, name in enumerate(folds.task.classes) if label not in scored]:
        notes.append(
            f"Some classes have too few labels to hold one out: {quote_some(unscored)}. "
            "Every fit learns from those labels, and none is scored on them."
        )
    if len(folds.folds) < folds_asked:
        notes.append(f"The labels fill only {len(folds.folds)} of the {folds_asked} folds.")
    if len(folds.labels) < _FEW_LABELS:
        notes.append(f"With {len(folds.labels)} labels to score, only large differences show.")
    return notes


def _result(
    folds: SharedFolds, name: str, answers: HeldOutAnswers, best: HeldOutAnswers
) -> MethodResult:
    accuracy, balanced = folds.accuracy(answers), folds.balanced_accuracy(answers)
    baseline = METHODS[name].baseline
    against_twin, against_best = folds.against_baseline(answers), folds.against(answers, best)
    return MethodResult(
        method=name,
        accuracy=accuracy.value,
        accuracy_interval=accuracy.interval,
        balanced_accuracy=balanced.value,
        balanced_accuracy_interval=balanced.interval,
        twin=baseline,
        against_twin=None if baseline == name else DuelAnswer.model_validate(against_twin),
        against_best=None if answers is best else DuelAnswer.model_validate(against_best),
        seconds=round(answers.seconds, 4),
    )
