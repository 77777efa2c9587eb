from typing import Any

from pydantic import AwareDatetime, Field

from safelabel.datasets.reviews.schemas import Text
from safelabel.datasets.schemas import BatchAnswer
from safelabel.predictions.schemas import Decision, RowPrediction
from safelabel.schemas import Answer, AnswerFormat, LongPaging, ModelName, Request, Timestamp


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
    classes: Shift = Field(description="In the likeliest class.")
    novelty: Shift

    def changes(self) -> list[tuple[str, str | None]]:
        """What drifted, and how."""
        shifts: list[tuple[str, Shift]] = [(column.name, column) for column in self.columns]
        shifts += [("(predicted classes)", self.classes), ("(novelty)", self.novelty)]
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
