from typing import Annotated, Any

from pydantic import Field

from safelabel.datasets.reviews.schemas import Text
from safelabel.schemas import AnswerFormat, LongPaging, Page

StandingRow = Annotated[
    dict[str, Any], Field(examples=[{"id": "w001", "alcohol": 14.23, "label": "barolo"}])
]


class RowPage(Page[StandingRow]):
    """Each row has the dataset's own column names."""


class RowFilter(LongPaging):
    id: Text | None = Field(None, description="Only this row.", examples=[None])
    excluded: bool = Field(False, description="The rows that reviews exclude, and no others.")
    format: AnswerFormat | None = Field(
        None,
        description="By default the Accept header decides. CSV and Parquet are not paged.",
        examples=["json"],
    )
