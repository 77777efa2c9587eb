"""Predictions, decisions, their log and drift."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AwareDatetime, ConfigDict, Field

from safelabel.schemas.common import (
    Answer,
    AnswerFormat,
    LongPaging,
    ModelName,
    Request,
    Target,
    Timestamp,
)
from safelabel.schemas.datasets import BatchAnswer
from safelabel.schemas.models import NoveltyScore
from safelabel.schemas.reviews import Text
from safelabel.tables.options import DateOrder, DecimalMark, ReadOptions

BY_CLASS = ("cost", "min_recall")
"""The options that can be repeated."""

Decision = Literal["accept", "refer"]
AcceptedWrongly = Annotated[
    dict[str, float] | None,
    Field(
        description="For each class, the share of its held-out labels that would be accepted as "
        "another class. Null where nothing is decided.",
        examples=[{"barbera": 0.0, "barolo": 0.05, "grignolino": 0.1}],
    ),
]


class Deciding(Request):
    precision: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Accept only rows for which held-out labels support this precision, and refer "
        "the rest.",
        examples=[0.95],
    )
    cost: list[str] = Field(
        [],
        description="CLASS:N. Missing that class costs N times another mistake, and `label` is the "
        "cheapest answer. Repeat it for more classes.",
        examples=[[]],
    )
    min_recall: list[str] = Field(
        [],
        description="CLASS:R. Refer enough rows that at least this share of the class is not "
        "accepted as another. Repeat it for more classes.",
        examples=[[]],
    )
    coverage: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="For a number: the share of rows whose interval is to hold it. By default 0.9.",
        examples=[None],
    )


class PredictOptions(Deciding, ReadOptions):
    trial: bool = Field(False, description="Leave the rows out of the log and of drift.")
    with_input: bool = Field(
        False,
        description="Begin a CSV or Parquet answer with each `row`'s number and its own columns.",
    )
    format: AnswerFormat | None = Field(
        None, description="Of the answer. By default the Accept header decides.", examples=["json"]
    )


def _of_some_tasks(description: str, example: object = None) -> Any:
    return Field(
        None, description=description, examples=[example], exclude_if=lambda value: value is None
    )


class RowPrediction(Answer):
    """It has only the fields that its model's task gives."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    id: str | None = Field(description="The row's own, if it came with one.", examples=["n1"])
    label: str | None = _of_some_tasks("For classes.", "barolo")
    value: float | None = _of_some_tasks("For a number.")
    low: float | None = _of_some_tasks(
        "With `high`, an interval that holds as often as `coverage`."
    )
    high: float | None = _of_some_tasks("Both are left out if the labels are too few for that.")
    labels: list[str] | None = _of_some_tasks("For tags.")
    probabilities: dict[str, float] | None = _of_some_tasks(
        "Of each class or tag.", {"barbera": 0.01, "barolo": 0.96, "grignolino": 0.03}
    )
    baseline: Target = Field(description="The baseline's answer.", examples=["barolo"])
    warnings: list[str] = Field(examples=[[]])
    novelty: NoveltyScore
    decision: Decision | None = Field(
        description="Null without `precision` or `min_recall`.", examples=["accept"]
    )


class Predictions(Answer):
    model: ModelName
    version: int = Field(examples=[1])
    predictions: list[RowPrediction] = Field(description="In the order of the rows sent.")
    warnings: list[str] = Field(description="About the request as a whole.", examples=[[]])
    accepted_wrongly: AcceptedWrongly = None


class CoverageLevel(Answer):
    precision: float | None = Field(description="Null for `min_recall` alone.", examples=[0.95])
    share: float = Field(
        description="Of rows like the training rows, those that would be accepted.", examples=[0.62]
    )
    interval: tuple[float, float] = Field(description="At 90%.", examples=[[0.58, 0.66]])
    min_probability: float | None = Field(
        description="Of an accepted row's label. Null if all are referred.", examples=[0.83]
    )
    labels_needed: int | None = Field(
        description="If all are referred: about how many more labels like these would change that. "
        "Null also if too many of these disagree with the model for any number to.",
        examples=[None],
    )
    accepted_wrongly: AcceptedWrongly = None


class ClassRates(Answer):
    labels: int = Field(examples=[20])
    precision: float | None = Field(
        description="Of the rows given this class, the share that have it.", examples=[0.86]
    )
    recall: float | None = Field(
        description="Of the rows that have it, the share given it.", examples=[0.95]
    )


class Coverage(Answer):
    labels: int = Field(description="The held-out labels that it rests on.", examples=[60])
    items: list[CoverageLevel]
    per_class: dict[str, ClassRates] = Field(description="Under the costs, with no row referred.")


class Shift(Answer):
    drifted: bool = Field(examples=[True])
    summary: str | None = Field(
        description="The clearest change, if it drifted.",
        examples=["41% are over 14.1, against 10% in training."],
    )


class ColumnDrift(Shift):
    name: str = Field(examples=["alcohol"])
    missing: float | None = Field(description="The share of recent rows.", examples=[0.0])
    training_missing: float = Field(examples=[0.0])


class Drift(Answer):
    rows: int = Field(description="The recent ones, which were compared.", examples=[500])
    since: Timestamp | None
    until: Timestamp | None
    enough_rows: bool = Field(description="If not, nothing was tested.", examples=[True])
    drifted: bool = Field(examples=[True])
    summary: str = Field(examples=["The last 500 rows differ from the training rows in 'alcohol'."])
    columns: list[ColumnDrift]
    classes: Shift = Field(description="In the answers: their class, range or rarest tag.")
    novelty: Shift

    def changes(self) -> list[tuple[str, str | None]]:
        """What drifted, and how."""
        shifts: list[tuple[str, Shift]] = [(column.name, column) for column in self.columns]
        shifts += [("(predictions)", self.classes), ("(novelty)", self.novelty)]
        return [(name, shift.summary) for name, shift in shifts if shift.drifted]


class LoggedAnswer(RowPrediction):
    number: int = Field(description="Later entries have higher ones.", examples=[1])
    predicted_at: Timestamp
    request_id: str = Field(description="The `X-Request-Id`.", examples=["5c1f0e9a7d4f0c8a"])
    caller: str = Field(description="The API key's name, or `anonymous`.", examples=["shop"])
    version: int = Field(examples=[1])
    row: dict[str, Any] = Field(
        description="The version's columns as it read them, and any group and time.",
        examples=[{"alcohol": 14.23}],
    )
    precision: float | None = Field(description="As it was asked for.", examples=[0.95])
    costs: dict[str, float] = Field(description="As they were asked for.", examples=[{}])
    min_recall: dict[str, float] = Field({}, description="As it was asked for.", examples=[{}])
    coverage: float | None = _of_some_tasks("Of the interval.")


class LogSearch(Request):
    request_id: Text | None = None
    version: int | None = Field(None, ge=1, lt=2**31)
    id: Text | None = None
    caller: Text | None = None
    label: Text | None = None
    decision: Decision | None = None
    min_novelty: float | None = Field(None, ge=0, le=1)
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class LogFilter(LogSearch, LongPaging):
    format: AnswerFormat | None = Field(
        None,
        description="By default the Accept header decides. CSV and Parquet are not paged.",
        examples=["json"],
    )


class FromLog(LogSearch):
    model: ModelName


class AddedFromLog(Answer):
    batch: BatchAnswer | None = Field(description="Null if no row was new.")
    added: int = Field(examples=[480])
    skipped: int = Field(description="Entries whose rows it had already.", examples=[20])


class Reading(TypedDict, total=False):
    """What the reader of a file would otherwise guess."""

    separator: str
    decimal: DecimalMark
    encoding: str
    date_order: DateOrder
    sheet: str
    header_row: int
    quoted: bool


class Predicting(Reading, total=False):
    precision: float | None
    """Accept only rows for which held-out labels support it, and refer the rest."""
    coverage: float | None
    """For a number: the share of rows whose interval is to hold it."""
    cost: Mapping[Any, float] | None
    """By class: how many times another mistake it costs to miss that class."""
    min_recall: Mapping[Any, float] | None
    """By class: the least share of its rows that must not be accepted as another class."""


def as_query(options: Mapping[str, Any]) -> dict[str, Any]:
    """With `cost` and `min_recall` as the API spells them."""
    pairs = {
        option: [f"{name}:{number}" for name, number in (options.get(option) or {}).items()]
        for option in BY_CLASS
    }
    return {**options, **pairs}
