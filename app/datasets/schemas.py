from typing import Annotated, Self

from pydantic import Field, model_validator

from app.schemas import Answer, DatasetName, Id, Request, Sha256, Timestamp
from app.tabular.schema import Column, ColumnType

ColumnName = Annotated[str, Field(min_length=1, max_length=256)]


class NewDataset(Request):
    name: DatasetName
    id_column: ColumnName = "id"
    label_column: ColumnName = "label"
    columns: dict[ColumnName, ColumnType] | None = Field(
        None,
        description="Types for some columns. The first batch settles the others.",
        examples=[{"magnesium": "number"}],
    )

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if self.id_column == self.label_column:
            raise ValueError("id_column and label_column must differ")
        return self


class Counts(Answer):
    rows: int = Field(examples=[178])
    labeled: int = Field(examples=[60])
    unlabeled: int = Field(examples=[118])
    classes: dict[str, int] = Field(examples=[{"barbera": 17, "barolo": 20, "grignolino": 23}])


class DatasetAnswer(Counts):
    name: DatasetName
    id_column: str = Field(examples=["id"])
    label_column: str = Field(examples=["label"])
    columns: list[Column]
    batches: int = Field(examples=[1])
    created_at: Timestamp


class BatchAnswer(Answer):
    id: Id
    position: int = Field(description="Its place in the dataset, from 1.", examples=[1])
    labeled: int = Field(examples=[60])
    unlabeled: int = Field(examples=[118])
    warnings: list[str] = Field(examples=[[]])
    sha256: Sha256 = Field(description="Of the file or body as it was sent.")
    created_at: Timestamp
