"""Evidence, explanations, evaluations and the differences between versions."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from safelabel.schemas.common import Answer, DatasetName, ModelName, Target
from safelabel.schemas.datasets import VoteAnswer
from safelabel.schemas.models import (
    NoiseEstimate,
    NoveltyScore,
    RowText,
    SafetyReport,
    SampleAnswer,
    VersionNumber,
)
from safelabel.schemas.predictions import RowPrediction
from safelabel.schemas.reviews import ReviewAnswer

_CHANCES = {"barbera": 0.01, "barolo": 0.96, "grignolino": 0.03}
_VALUES = {"alcohol": 14.83, "magnesium": 97}

RECALLS = (0.5, 0.8, 0.95)
"""Those at which a table sums up a curve."""

Value = TypeVar("Value")
Reason = Literal["uncertain", "discovery", "random"]


class LabeledRow(Answer):
    id: str = Field(examples=["w023"])
    label: Target = Field(examples=["barolo"])
    weight: float | None = Field(examples=[0.9])
    risk: float = Field(examples=[0.01])
    flagged: bool = Field(examples=[False])


class Neighbour(LabeledRow):
    distance: float = Field(description="In the model's scaled features.", examples=[1.7])
    text: RowText


class WeakAnswer(Answer):
    source: str = Field(examples=["llm"])
    answer: str = Field(description="As it was written.", examples=["Barolo."])
    label: str | None = Field(description="Null if it names no class.", examples=["barolo"])
    weight: float = Field(description="The source's.", examples=[2.1])


class Evidence(SampleAnswer):
    values: dict[str, Any] = Field(description="As the version saw them.", examples=[_VALUES])
    probabilities: dict[str, float] = Field(description="From its features.", examples=[_CHANCES])
    held_out: dict[str, float] | None = Field(
        description="For a labeled row, the probabilities from a fit that did not see its label.",
        examples=[_CHANCES],
    )
    interval: tuple[float, float] | None = Field(
        None, description="For a number: where it would be expected at 90%, without its own label."
    )
    supporting: list[Neighbour] = Field(
        description="The nearest other rows that have its label, weak label or else prediction."
    )
    opposing: list[Neighbour] = Field(description="The nearest rows that have another label.")
    votes: list[VoteAnswer] = Field(description="Those that the version was trained on.")
    weak_labels: list[WeakAnswer] = Field(description="From the sources that answered.")
    reviews: list[ReviewAnswer] = Field(description="Newest first, later ones included.")


class Influence(LabeledRow):
    effect: float = Field(
        description="What this label adds to the lead of the predicted class over the runner-up, "
        "in the model's scores. Negative when it argued against.",
        examples=[0.21],
    )


class Explanation(RowPrediction):
    runner_up: str = Field(examples=["grignolino"])
    lead: float = Field(
        description="Of the predicted class over it, in the model's scores.", examples=[0.9]
    )
    traced_lead: float = Field(
        description="The sum of all labels' effects on that lead.", examples=[0.7]
    )
    influences: list[Influence] = Field(description="The largest effects first.")


class Explanations(Answer):
    model: ModelName
    version: VersionNumber
    covers: str = Field(
        description="Which parts of the model the effects account for.",
        examples=["The labels' effects cover the whole model, but for one constant a class."],
    )
    explanations: list[Explanation] = Field(description="In the order of the rows sent.")


class Suggestion(Answer):
    id: str = Field(examples=["w074"])
    predicted: Target = Field(examples=["grignolino"])
    margin: float = Field(
        description="From 0 for a row that could go either way, to 1 for a sure one. For "
        "classes it is the lead in probability over the next.",
        examples=[0.08],
    )
    novelty: NoveltyScore
    discovery: int | None = Field(description="Its number, if the row is in one.", examples=[None])
    reason: Reason = Field(
        "uncertain",
        description="`uncertain` rows teach the most, a `discovery` may be a new class, and "
        "`random` rows keep the figures honest.",
        examples=["uncertain"],
    )


class MapPoint(Answer):
    id: str = Field(examples=["w009"])
    x: float = Field(examples=[2.5])
    y: float = Field(examples=[-0.9])
    labeled: bool = Field(examples=[True])
    label: Target | None = Field(examples=["barbera"])
    predicted: Target = Field(examples=["barolo"])
    risk: float = Field(examples=[0.97])
    flagged: bool = Field(examples=[True])


class RowMap(Answer):
    points: list[MapPoint]
    variance_shown: float = Field(description="The share that the axes hold.", examples=[0.55])


class Change(Answer, Generic[Value]):
    id: str = Field(examples=["w074"])
    before: Value
    after: Value


class Side(NoiseEstimate):
    version: VersionNumber
    dataset: DatasetName
    method: str = Field(examples=["auto"])
    rows: int = Field(examples=[172])
    labeled: int = Field(examples=[60])
    flagged_labels: int = Field(examples=[6])
    safety: SafetyReport


class VersionDiff(Answer):
    model: ModelName
    base: Side
    version: Side
    shared_rows: int = Field(description="The ids that both were trained on.", examples=[171])
    rows_added: int = Field(description="The ids that only this version has.", examples=[0])
    rows_removed: int = Field(description="The ids that only the base has.", examples=[1])
    labels_changed: int = Field(description="Given, changed or taken away.", examples=[1])
    predictions_changed: int = Field(examples=[1])
    risks_changed: int = Field(description="By 0.1 or more.", examples=[1])
    removed: list[str] = Field(examples=[["w031"]])
    labels: list[Change[Target | None]] = Field(
        examples=[[{"id": "w009", "before": "barbera", "after": "barolo"}]]
    )
    predictions: list[Change[Target]] = Field(
        examples=[[{"id": "w074", "before": "barolo", "after": "grignolino"}]]
    )
    risks: list[Change[float]] = Field(
        description="The largest changes first.",
        examples=[[{"id": "w009", "before": 0.97, "after": 0.0}]],
    )


class Evaluation(SafetyReport):
    """Agreement with the labels of a test file. `baseline` is the baseline."""

    model: ModelName
    version: VersionNumber
    rows: int = Field(description="Those with a label, which are the ones scored.", examples=[6])
    left_out: int = Field(
        0, description="Labeled rows that the version was trained on.", examples=[0]
    )
    covered: float | None = Field(
        None, description="For numbers: the share of them that lie in their 90% interval."
    )
    confusion: dict[str, dict[str, int]] = Field(
        description="For each true class, how often the model predicted each class.",
        examples=[{"barolo": {"barolo": 2}}],
    )
    warnings: list[str] = Field(examples=[[]])


class CurvePoint(Answer):
    """Of the rows whose probability of the class is at least the threshold."""

    threshold: float = Field(examples=[0.62])
    precision: float = Field(description="The share of them that have the class.", examples=[0.9])
    recall: float = Field(description="The share of the class that they hold.", examples=[0.85])


class ClassCurve(Answer):
    """One class against the rest. Without a held-out label it has no figures."""

    labels: int = Field(examples=[20])
    average_precision: float | None = Field(
        description="The precision, averaged over all recalls. Guessing gets the class's share.",
        examples=[0.93],
    )
    auc: float | None = Field(
        description="The chance that a row of the class gets a higher probability than a row of "
        "another. Guessing gets 0.5.",
        examples=[0.97],
    )
    points: list[CurvePoint] = Field(description="The highest threshold first. Up to 1,000.")

    def precision_at(self, recall: float) -> float | None:
        """At the highest threshold that reaches this recall."""
        return next((point.precision for point in self.points if point.recall >= recall), None)


class Curves(Answer):
    labels: int = Field(description="The held-out labels that they rest on.", examples=[60])
    per_class: dict[str, ClassCurve]


class ColumnImportance(Answer):
    column: str = Field(examples=["proline"])
    importance: float = Field(
        description="How far the probability of the right class falls, on average, when the "
        "column is shuffled among the rows. For numbers and tags, how far the error rises.",
        examples=[0.08],
    )


FindingKind = Literal[
    "leaking_column",
    "conflicting_labels",
    "near_duplicates",
    "outlier",
    "similar_classes",
    "rare_class",
    "weak_slice",
]


class Finding(Answer):
    kind: FindingKind = Field(examples=["conflicting_labels"])
    ids: list[str] = Field(
        [],
        description="Up to 10,000 rows to look at. Empty if it is about columns or classes.",
        examples=[["w009", "w140"]],
    )
    groups: list[list[str]] = Field(
        [], description="For copies: those rows, set by set.", examples=[[["w009", "w140"]]]
    )
    columns: list[str] = Field([], examples=[[]])
    classes: list[str] = Field([], examples=[[]])
    summary: str = Field(
        description="What is wrong, and what to do about it.",
        examples=["Copies have different labels: 2 rows, in 1 set. Review each set's labels."],
    )

    def some_rows(self, most: int) -> str:
        """The first ids or sets of copies, for a person to read."""
        if not self.groups:
            return _first(self.ids, most, ", ")
        sets = [_first(ids, 4, " = ") for ids in self.groups]
        return _first(sets, most, "; ")


def _first(names: list[str], most: int, between: str) -> str:
    rest = [f"{len(names) - most:,} more"] if len(names) > most else []
    return between.join(names[:most] + rest)


class HeldOutNumber(Answer):
    label: float = Field(examples=[151])
    value: float = Field(description="As predicted without that label.", examples=[168.2])
    low: float | None = Field(description="Null if the labels are too few.", examples=[90.4])
    high: float | None = Field(examples=[246])


class Intervals(Answer):
    coverage: float = Field(examples=[0.9])
    items: list[HeldOutNumber] = Field(description="Of up to 500 labels, by rising value.")
