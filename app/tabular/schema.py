"""What a dataset's columns are called and what they hold."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

ColumnType = Literal["number", "category", "ignore"]


class Column(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(examples=["alcohol"])
    type: ColumnType = Field(examples=["number"])


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    id_column: str
    label_column: str
    declared: dict[str, ColumnType]
    columns: tuple[Column, ...] = ()
    """Empty until the first batch."""
