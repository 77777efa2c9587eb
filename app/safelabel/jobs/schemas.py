import operator
from typing import Annotated, Any, Literal

from pydantic import Field

from safelabel.schemas import (
    MOST_FIELDS,
    PRINTABLE,
    AliasName,
    Answer,
    Contest,
    DatasetName,
    Id,
    ModelName,
    NewAlias,
    Paging,
    Request,
    Timestamp,
)

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Seed = Annotated[int, Field(ge=0, lt=2**32, examples=[0])]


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
    method: str = Field("auto", description="One of `GET /v1/methods`.", examples=["l1"])
    params: dict[str, Any] = Field({}, max_length=MOST_FIELDS, examples=[{"kernel": "rbf"}])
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
    comparison: Contest | None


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
    method: str = Field(examples=["l1"])
    params: dict[str, Any] = Field(examples=[{"kernel": "rbf"}])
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
    max_rows: int | None = Field(examples=[None])
    max_labels: int | None = Field(examples=[5000])
