"""Training jobs and comparisons of methods."""

import operator
from typing import Annotated, Any, Literal

from pydantic import Field

from safelabel.schemas.common import (
    MOST_FIELDS,
    PRINTABLE,
    AliasName,
    Answer,
    DatasetName,
    DuelOutcome,
    Id,
    ModelName,
    NewAlias,
    Paging,
    PromotionTest,
    Request,
    Timestamp,
)
from safelabel.tables.schema import TaskName

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Seed = Annotated[int, Field(ge=0, lt=2**32, examples=[0])]

ParamsByMethod = Annotated[
    dict[str, Annotated[dict[str, Any], Field(max_length=MOST_FIELDS)]],
    Field(
        fail_fast=True,
        description="Each method's own, by its name.",
        examples=[{"l1": {"kernel": "rbf"}}],
    ),
]
Interval = Annotated[tuple[float, float], Field(description="At 90% confidence.")]


class JobRequest(Request):
    dataset: DatasetName
    seed: Seed = 0


class Promote(Request):
    alias: NewAlias
    if_better_on: DatasetName | None = Field(
        None, description="Only if it beats the alias's present version on this dataset's labels."
    )


class NewJob(JobRequest):
    model: ModelName = Field(description="The job adds a version to this model, new or not.")
    method: str = Field("auto", description="One of `GET /v1/methods`.", examples=["auto"])
    params: dict[str, Any] = Field({}, max_length=MOST_FIELDS, examples=[{"scaling": "auto"}])
    # Left out when absent, so that a request's fingerprint is what earlier releases stored.
    promote: Promote | None = Field(
        None,
        description="Point an alias at the new version.",
        exclude_if=operator.not_,
        examples=[None],
    )
    callback_url: str | None = Field(
        None,
        description="Called when the job ends. Its host must be in SAFELABEL_CALLBACK_HOSTS.",
        pattern=PRINTABLE,
        max_length=2_000,
        exclude_if=operator.not_,
        examples=[None],
    )


class Promotion(Answer):
    alias: AliasName
    moved: bool = Field(examples=[True])
    detail: str = Field(examples=["'production' now points to version 2."])
    comparison: PromotionTest | None


class Callback(Answer):
    status: Literal["waiting", "delivered", "failed"] = Field(examples=["delivered"])
    attempts: int = Field(examples=[1])
    error: str | None = Field(description="Why the last attempt failed.", examples=[None])


class JobState(Answer):
    id: Id
    status: Status = Field(examples=["running"])
    stage: str = Field(examples=["cross-validating"])
    progress: float = Field(description="From 0 to 1.", examples=[0.42])
    attempt: int = Field(description="How many times a worker has started it.", examples=[1])
    error: str | None = Field(description="Why it failed.", examples=[None])
    dataset: DatasetName
    seed: Seed
    created_at: Timestamp
    started_at: Timestamp | None
    finished_at: Timestamp | None = Field(examples=[None])


class JobAnswer(JobState):
    model: ModelName
    version: int | None = Field(description="Set once it has succeeded.", examples=[None])
    method: str = Field(examples=["auto"])
    params: dict[str, Any] = Field(examples=[{"scaling": "auto"}])
    promotion: Promotion | None = Field(description="What came of `promote`.", examples=[None])
    callback: Callback | None = Field(description="What came of `callback_url`.", examples=[None])


class JobFilter(Paging):
    status: Status | None = None
    dataset: DatasetName | None = None


class TrainingFilter(JobFilter):
    model: ModelName | None = None


class MethodAnswer(Answer):
    name: str = Field(examples=["rls"])
    summary: str = Field(examples=["Regularised least squares on the labeled rows alone."])
    twin: str | None = Field(
        description="The supervised method that it is judged against. A supervised method names "
        "itself, and null stands for the same learner without the unlabeled rows.",
        examples=["rls"],
    )
    params: dict[str, Any] = Field(
        description="A JSON Schema.",
        examples=[{"type": "object", "properties": {"kernel": {"enum": ["rbf", "linear"]}}}],
    )
    tasks: list[TaskName] = Field(examples=[["classification", "regression"]])
    max_rows: int | None = Field(examples=[None])
    max_labels: int | None = Field(examples=[5000])


class NewComparison(JobRequest):
    methods: list[str] | None = Field(
        None,
        min_length=1,
        max_length=MOST_FIELDS,
        fail_fast=True,
        description="From `GET /v1/methods`, in the order to run them. By default, every method "
        "that can hold the dataset.",
        examples=[["auto", "l1"]],
    )
    params: ParamsByMethod = Field({})
    folds: int = Field(5, ge=2, le=100, description="Each method is fitted once for each fold.")


class DuelAnswer(Answer):
    """A method against a rival, row by row on the same held-out labels."""

    outcome: DuelOutcome = Field(
        description="`tie` when the interval includes 0.", examples=["tie"]
    )
    rival_accuracy: float = Field(examples=[0.85])
    gain: float = Field(description="The method's accuracy less the rival's.", examples=[0.05])
    gain_interval: Interval = Field(examples=[[-0.02, 0.11]])


class MethodResult(Answer):
    method: str = Field(examples=["l1"])
    accuracy: float = Field(description="Agreement with the held-out labels.", examples=[0.9])
    accuracy_interval: Interval = Field(examples=[[0.82, 0.95]])
    balanced_accuracy: float = Field(description="The mean over the classes.", examples=[0.89])
    balanced_accuracy_interval: Interval = Field(examples=[[0.8, 0.94]])
    twin: str | None = Field(
        description="The supervised method that it is judged against, as in `GET /v1/methods`.",
        examples=["rls"],
    )
    against_twin: DuelAnswer | None = Field(description="Null for a supervised method.")
    against_best: DuelAnswer | None = Field(
        description="Against the first of `results`, and null for that one.", examples=[None]
    )
    seconds: float = Field(
        description="The mean time of one fit, with its baseline and its choice of parameters.",
        examples=[0.42],
    )


class MethodFailure(Answer):
    method: str = Field(examples=["auto"])
    error: str = Field(examples=["The job ran out of memory."])


class Findings(Answer):
    folds: int = Field(description="Fewer than asked for if labels are too few.", examples=[5])
    scored_labels: int = Field(description="How many were held out, once each.", examples=[60])
    results: list[MethodResult] = Field(description="The most accurate first.")
    failures: list[MethodFailure]
    notes: list[str] = Field(examples=[[]])


class MethodComparison(JobState):
    methods: list[str] = Field(examples=[["auto", "l1"]])
    params: ParamsByMethod
    folds: int = Field(examples=[5])
    left_out: dict[str, str] = Field(
        description="Methods that the default choice passed over, each with the reason.",
        examples=[{}],
    )
    findings: Findings | None = Field(
        description="Null until a worker has drawn the folds. It grows as each method ends, and "
        "stays if the job then fails or is cancelled."
    )
