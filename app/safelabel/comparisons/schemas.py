from typing import Annotated, Any

from pydantic import Field

from safelabel.jobs.schemas import JobRequest, JobState
from safelabel.schemas import MOST_FIELDS, Answer, DuelOutcome

ParamsByMethod = Annotated[
    dict[str, Annotated[dict[str, Any], Field(max_length=MOST_FIELDS)]],
    Field(
        fail_fast=True,
        description="Each method's own, by its name.",
        examples=[{"l1": {"kernel": "rbf"}}],
    ),
]
Interval = Annotated[tuple[float, float], Field(description="At 90% confidence.")]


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
        description="The mean time of one fit, with its twin and its choice of parameters.",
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
