"""What a comparison has found so far, as its user is shown it."""

from app.comparisons.schemas import DuelAnswer, Findings, MethodFailure, MethodResult
from app.learning.contest import Contest, Entry
from app.learning.methods import METHODS
from app.tabular.spelling import quote_some

_FEW_LABELS = 30
"""With fewer, an accuracy near 80% is uncertain by more than 12 points either way."""


def tabulate(
    contest: Contest, entries: dict[str, Entry], failures: dict[str, str], notes: list[str]
) -> Findings:
    def merit(name: str) -> tuple[float, float]:
        # Rounded, or the order of a sum would decide between equals.
        balanced = round(contest.balanced_accuracy(entries[name]).value, 12)
        return contest.accuracy(entries[name]).value, balanced

    ranked = sorted(entries, key=merit, reverse=True)
    return Findings(
        folds=len(contest.folds),
        scored_labels=len(contest.labels),
        results=[_result(contest, name, entries[name], entries[ranked[0]]) for name in ranked],
        failures=[MethodFailure(method=name, error=error) for name, error in failures.items()],
        notes=notes,
    )


def notes_on_folds(contest: Contest, classes: list[str], folds_asked: int) -> list[str]:
    notes = []
    scored = set(contest.labels.tolist())
    if unscored := [name for label, name in enumerate(classes) if label not in scored]:
        notes.append(
            f"Some classes have too few labels to hold one out: {quote_some(unscored)}. "
            "Every fit learns from those labels, and none is scored on them."
        )
    if len(contest.folds) < folds_asked:
        notes.append(f"The labels fill only {len(contest.folds)} of the {folds_asked} folds.")
    if len(contest.labels) < _FEW_LABELS:
        notes.append(f"With {len(contest.labels)} labels to score, only large differences show.")
    return notes


def _result(contest: Contest, name: str, entry: Entry, best: Entry) -> MethodResult:
    accuracy, balanced = contest.accuracy(entry), contest.balanced_accuracy(entry)
    twin = METHODS[name].twin
    against_twin, against_best = contest.against_twin(entry), contest.against(entry, best)
    return MethodResult(
        method=name,
        accuracy=accuracy.value,
        accuracy_interval=accuracy.interval,
        balanced_accuracy=balanced.value,
        balanced_accuracy_interval=balanced.interval,
        twin=twin,
        against_twin=None if twin == name else DuelAnswer.model_validate(against_twin),
        against_best=None if entry is best else DuelAnswer.model_validate(against_best),
        seconds=round(entry.seconds, 4),
    )
