"""Models, their versions, samples and aliases."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, computed_field, model_validator

from safelabel.schemas.common import (
    NAME_PATTERN,
    PRINTABLE,
    AliasName,
    Answer,
    AnswerFormat,
    DatasetName,
    Id,
    Metric,
    ModelName,
    Note,
    Page,
    Paging,
    PromotionTest,
    Request,
    Sha256,
    Target,
    Timestamp,
    Verdict,
)
from safelabel.tables.schema import Column, TaskName

VersionNumber = Annotated[int, Field(examples=[1])]
NoveltyScore = Annotated[
    float | None,
    Field(
        description="From 0 to 1: the share of held-out labeled rows that are more like the "
        "labeled classes than this row. Null in a version trained before the field existed.",
        examples=[0.41],
    ),
]
RowText = Annotated[
    str | None,
    Field(description="The start of its text columns, if it has any.", examples=[None]),
]
Sought = Annotated[str, Field(pattern=PRINTABLE, max_length=256)]
Order = Literal[
    "id", "label", "predicted", "weight", "risk", "residual", "confidence", "novelty", "gain",
    "-id", "-label", "-predicted", "-weight", "-risk", "-residual", "-confidence", "-novelty",
    "-gain",
]  # fmt: skip

MOST_WITH_VALUES = 200

VersionReference = Annotated[str, Field(pattern=NAME_PATTERN)]


class ClassScore(Answer):
    labels: int = Field(description="How many held-out labels the scores rest on.", examples=[20])
    accuracy: float = Field(examples=[0.95])
    baseline_accuracy: float = Field(examples=[0.9])
    precision: float | None = Field(
        None,
        description="Of the rows given this class, the share that have it. Null if none was, or "
        "in a version trained before the field existed.",
        examples=[0.86],
    )

    @computed_field(examples=[0.95])  # type: ignore[prop-decorator]
    @property
    def recall(self) -> float:
        """The usual name for a class's `accuracy`."""
        return self.accuracy


class SafetyReport(Answer):
    """Agreement with held-out labels. `baseline` is the baseline.

    A figure is null if the task has no such thing, or no label could judge.
    """

    verdict: Verdict = Field(examples=["no_evidence"])
    metric: Metric = Field(
        description="What the verdict goes by: the accuracy of classes, the mean absolute error "
        "of numbers, or the F1 over all tags.",
        examples=["accuracy"],
    )
    score: float | None = Field(description="By that metric.", examples=[0.9])
    baseline_score: float | None = Field(examples=[0.87])
    judged_on: int = Field(description="How many labels the figures rest on.", examples=[60])
    accuracy: float | None = Field(description="For tags, of whole rows.", examples=[0.9])
    baseline_accuracy: float | None = Field(examples=[0.87])
    gain_interval: tuple[float, float] = Field(
        description="For the gain over the baseline: a higher score, or a lower error.",
        examples=[[-0.02, 0.09]],
    )
    balanced_accuracy: float | None = Field(examples=[0.91])
    baseline_balanced_accuracy: float | None = Field(examples=[0.88])
    per_class: dict[str, ClassScore]

    @model_validator(mode="before")
    @classmethod
    def _as_stored_for_classes(cls, fields: Any) -> Any:
        """A report of format 1 or 2 names no metric."""
        if not isinstance(fields, dict) or "metric" in fields:
            return fields
        scores = {"score": fields["accuracy"], "baseline_score": fields["baseline_accuracy"]}
        judged_on = sum(each["labels"] for each in fields["per_class"].values())
        return fields | scores | {"metric": "accuracy", "judged_on": judged_on}


class ConvergenceReport(Answer):
    objective: list[float] = Field(
        description="Its value after each iteration.", examples=[[21.4, 19.8, 19.7]]
    )
    stopped: str = Field(
        description="`converged`, `iteration_limit` or `closed_form`.", examples=["converged"]
    )


class RiskHistogram(Answer):
    """How many rows have a risk in each tenth of the range from 0 to 1."""

    labeled: list[int] = Field(examples=[[51, 2, 1, 0, 0, 0, 0, 1, 1, 4]])
    unlabeled: list[int] = Field(examples=[[101, 12, 4, 1, 0, 0, 0, 0, 0, 0]])


class SourceBatch(Answer):
    id: Id
    sha256: Sha256
    labeled: int = Field(examples=[60])
    unlabeled: int = Field(examples=[118])


class TextEncoder(Answer):
    name: str = Field(examples=["Xenova/all-MiniLM-L6-v2"])
    revision: str | None = Field(None, description="Its commit on the model hub.")
    sha256: Sha256 = Field(description="Of its weights, tokenizer, pooling and prompt.")


class NoiseEstimate(Answer):
    noise_rate: float = Field(description="The estimated share of wrong labels.", examples=[0.08])
    noise_interval: tuple[float, float] | None = Field(
        None,
        description="A range for that share, which a spot check narrows. Null in a version "
        "trained before the field existed, until it has a spot check.",
        examples=[[0.03, 0.15]],
    )


class AnnotatorAnswer(Answer):
    annotator: str = Field(examples=["taster-2"])
    votes: int = Field(examples=[60])
    reliability: float = Field(
        description="The estimated chance that a vote of theirs is right.", examples=[0.87]
    )


class ScoredPairAnswer(Answer):
    id: str = Field(examples=["w009"])
    other_id: str = Field(examples=["w017"])
    same: bool = Field(description="As it was given.", examples=[True])
    weight: float = Field(
        description="Of its term in the fit. It is 0 if the version set the pairs aside.",
        examples=[0.04],
    )
    risk: float = Field(description="The chance that it is wrong.", examples=[0.86])


class SourceAnswer(Answer):
    source: str = Field(description="Its column.", examples=["llm"])
    coverage: float = Field(description="The share of rows that it gives a class.", examples=[0.96])
    accuracy: float | None = Field(
        description="The estimated share of its answers that are right. Null if it gives none.",
        examples=[0.81],
    )
    accuracy_interval: tuple[float, float] = Field(
        description="At 90%, by people's labels alone. It is 0 to 1 without any.",
        examples=[[0.7, 0.89]],
    )
    weight: float = Field(
        description="What an answer adds to the log odds of its class, on average. It is 0 for a "
        "source that is ignored, and copies of a source share one weight.",
        examples=[2.1],
    )


class VersionReport(NoiseEstimate):
    """What made a version and what came of it. Stored as JSON, so a new field needs a default."""

    task: TaskName = "classification"
    method: str = Field(examples=["l1"])
    params: dict[str, Any] = Field(
        description="As used, whether given, defaulted or chosen.",
        examples=[{"kernel": "rbf", "width": 1.0, "lambda": 0.1}],
    )
    given_params: dict[str, Any] = Field(
        description="Those of the job.", examples=[{"lambda": 0.1}]
    )
    seed: int = Field(examples=[0])
    dataset: DatasetName
    last_review: int = Field(description="It honours the reviews up to this number.", examples=[0])
    last_annotation: int = Field(0, description="And the annotations up to this one.")
    pairs: int = Field(0, description="How many it was given.")
    group_column: str | None = Field(None, description="Its groups were held out whole.")
    time_column: str | None = Field(None, description="Labels were judged by earlier ones.")
    software: dict[str, str] = Field(examples=[{"safelabel": "0.1.0", "numpy": "2.4.6"}])
    text_encoder: TextEncoder | None = Field(
        None, description="The sentence encoder that gave its text a meaning, if any did."
    )
    columns: list[Column] = Field(description="Those that a prediction needs.")
    classes: list[str] = Field(examples=[["barbera", "barolo", "grignolino"]])
    rows: int = Field(examples=[178])
    labeled: int = Field(examples=[60])
    unlabeled: int = Field(examples=[118])
    flagged_labels: int = Field(examples=[5])
    flag_above: float = Field(0.4, description="The risk above which a label is flagged.")
    unflagged_wrong_labels: float | None = Field(
        None,
        description="About how many wrong labels have no flag: the sum of the other labels' "
        "risks. Null in a version trained before the field existed.",
        examples=[1.3],
    )
    weak_labels: int = Field(0, description="The unlabeled rows that have a weak label.")
    flagged_weak_labels: int = 0
    risk_histogram: RiskHistogram
    safety: SafetyReport
    convergence: ConvergenceReport
    notes: list[str] = Field(examples=[[]])

    @property
    def disputed(self) -> int:
        """The rows without any label on which the model and its baseline differ by over 0.4."""
        return max(sum(self.risk_histogram.unlabeled[4:]) - self.flagged_weak_labels, 0)


class VersionAnswer(VersionReport):
    model: ModelName
    version: VersionNumber
    job: Id
    batches: list[SourceBatch]
    erased_rows: int = Field(
        description="Training rows that were erased since. The model still holds their features.",
        examples=[0],
    )
    pending_reviews: int = Field(
        description="The rows with a review, or an undo, that it does not yet honour.", examples=[0]
    )
    created_at: Timestamp


class ModelAnswer(Answer):
    name: ModelName
    versions: int = Field(description="How many it has.", examples=[1])
    latest: VersionNumber
    aliases: dict[str, int] = Field(examples=[{"production": 1}])
    log_predictions: bool = Field(examples=[False])
    log_days: int = Field(examples=[30])


class ModelFilter(Paging):
    dataset: DatasetName | None = Field(None, description="Only those with a version of it.")


class ModelChange(Request):
    log_predictions: bool | None = Field(
        None, description="Keep the rows that it predicts, and its answers.", examples=[True]
    )
    log_days: int | None = Field(
        None, ge=1, le=3_650, description="How long an entry is kept.", examples=[30]
    )


class SampleAnswer(Answer):
    id: str = Field(examples=["w017"])
    labeled: bool = Field(description="Whether a person labeled it.", examples=[True])
    label: Target | None = Field(
        description="With votes, the one that the fit settled on.", examples=["barbera"]
    )
    predicted: Target = Field(
        description="The best answer, from its features and any weak labels.", examples=["barolo"]
    )
    baseline: Target = Field(description="The baseline's prediction.", examples=["barolo"])
    weight: float | None = Field(
        description="The μ that the fit gave the row: high means trusted, and 0 that it "
        "had no term in the fit. Null for a method that has none.",
        examples=[0.38],
    )
    residual: float = Field(
        description="How far the output is from the label or, without one, from the baseline's.",
        examples=[1.31],
    )
    risk: float = Field(
        description="From 0 to 1. With a label or a weak label: the estimated chance that it is "
        "wrong. Without: how strongly the model and its baseline disagree.",
        examples=[0.97],
    )
    flagged: bool = Field(examples=[True])
    suggested: Target | None = Field(
        description="The label or weak label or, where that is flagged, the likeliest other one.",
        examples=["barolo"],
    )
    checkable: bool | None = Field(
        description="False for a label with no other of its class to check it against: none in "
        "another group or, with a time column, none earlier.",
        examples=[True],
    )
    confirmed: bool = Field(
        description="A reviewer gave or confirmed its label, so its risk is 0.", examples=[False]
    )
    confidence: float | None = Field(
        description="The probability of `predicted`, without the row's own label or pseudo-label. "
        "Null for a number, and where the method or an earlier release does not give it.",
        examples=[0.96],
    )
    novelty: NoveltyScore
    sampled: bool = Field(
        True,
        description="False for an unlabeled row that the fit's sample left out. Its `weight` of 0 "
        "is then no distrust.",
    )
    potential_weight: float | None = Field(
        None, description="About the weight that such a row would have had.", examples=[None]
    )
    weak_label: str | None = Field(
        None,
        description="For an unlabeled row: the likeliest class among its weak sources' answers.",
        examples=[None],
    )


class ListedSample(SampleAnswer):
    """It has `values` and `text` only if they were asked for."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    values: dict[str, Any] | None = Field(None, examples=[{"alcohol": 14.83}])
    text: RowText = None


class SamplePage(Page[ListedSample]):
    total: int = Field(description="The rows that pass the filters.", examples=[178])


class WeightHistogram(Answer):
    """How many sampled rows have a weight between each edge and the next. Empty without weights."""

    edges: list[float] = Field(
        description="From 0 in equal steps or, if weights pass 1 and vary widely, equal ratios.",
        examples=[[0, 0.5, 1]],
    )
    labeled: list[int] = Field(examples=[[6, 54]])
    unlabeled: list[int] = Field(examples=[[17, 101]])


class SampleFilter(Paging):
    id: list[Sought] = Field([], max_length=100, description="Only these rows. Repeat it for each.")
    labeled: bool | None = None
    weak: bool | None = Field(None, description="Whether a row has a `weak_label`.")
    flagged: bool | None = None
    min_risk: float | None = Field(None, ge=0, le=1)
    label: Sought | None = None
    predicted: Sought | None = None
    search: Sought | None = Field(
        None, description="A piece of the id, label, prediction or text, in any case."
    )
    sort: Order | None = Field(
        None,
        description="With `-` it falls. Nulls come last. `-gain` puts first the labels whose "
        "review helps the model most.",
    )
    values: bool = Field(False, description="Add each row's `values` and `text` to a JSON page.")
    format: AnswerFormat | None = Field(
        None,
        description="By default the Accept header decides. CSV and Parquet are not paged: they "
        "hold every row that passes the filters.",
        examples=["json"],
    )

    @model_validator(mode="after")
    def _values_come_few_at_once(self) -> Self:
        if self.values and self.limit > MOST_WITH_VALUES:
            raise ValueError(f"with `values`, `limit` is at most {MOST_WITH_VALUES}")
        return self


class Move(Request):
    version: Annotated[int, Field(strict=True, ge=1)] | VersionReference = Field(
        description="A number, another alias or `latest`, taken as it is now.", examples=[1]
    )
    reason: Note | None = Field(None, examples=["Better on last month's reviews."])
    if_better_on: DatasetName | None = Field(
        None,
        description="Only if it beats the alias's present version on this dataset's labels.",
        examples=[None],
    )


class MoveAnswer(Answer):
    alias: AliasName
    version: int | None = Field(description="Null when the alias was removed.", examples=[2])
    previous_version: int | None = Field(examples=[1])
    moved_by: str = Field(description="The API key's name, or `anonymous`.", examples=["deploy"])
    moved_at: Timestamp
    reason: str | None = Field(examples=["Better on last month's reviews."])
    comparison: PromotionTest | None = Field(description="The figures of `if_better_on`.")


class Resolved(Answer):
    model: ModelName
    version: int = Field(examples=[1])


class HistoryFilter(Paging):
    alias: AliasName | None = None
