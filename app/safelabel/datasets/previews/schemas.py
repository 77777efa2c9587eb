from typing import Annotated, cast, get_args

from pydantic import Field

from safelabel.datasets.schemas import BatchPreview, KeyColumns
from safelabel.schemas import Answer
from safelabel.tabular.options import LabeledReadOptions
from safelabel.tabular.schema import ColumnType
from safelabel.tabular.spelling import MAX_NAME_LENGTH

_TYPED = rf"^[^\x00]{{1,{MAX_NAME_LENGTH}}}:({'|'.join(get_args(ColumnType))})$"


class PreviewOptions(KeyColumns, LabeledReadOptions):
    column: list[Annotated[str, Field(pattern=_TYPED)]] = Field(
        [], description="A column's type, as `NAME:TYPE`.", examples=[["magnesium:number"]]
    )

    @property
    def types(self) -> dict[str, ColumnType]:
        parts = (each.rpartition(":") for each in self.column)
        return {name: cast("ColumnType", kind) for name, _, kind in parts}


class Choices(Answer):
    header: list[str] = Field(
        description="Every column of the table.", examples=[["id", "alcohol", "label"]]
    )
    id_candidates: list[str] = Field(description="The likeliest first.", examples=[["id"]])
    label_candidates: list[str] = Field(description="The likeliest first.", examples=[["label"]])


class TablePreview(Choices, BatchPreview):
    """What a table would bring as the first batch of a dataset with these settings."""
