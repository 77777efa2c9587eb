from typing import Any

from pydantic import Field

from safelabel.datasets.reviews.schemas import Label, Text
from safelabel.schemas import Answer, Note, Request


class Example(Answer):
    id: str = Field(examples=["w201"])
    values: dict[str, Any] = Field(examples=[{"alcohol": 19.5}])


class Discovery(Answer):
    number: int = Field(description="From 1, the largest first.", examples=[1])
    size: int = Field(examples=[24])
    ids: list[str] = Field(description="The most typical first.", examples=[["w201", "w188"]])
    summary: str = Field(
        examples=["In 'alcohol', 96% are over 14.8, against 0% of the labeled rows."]
    )
    novelty: float = Field(description="The mean of its rows'.", examples=[0.98])
    examples: list[Example]
    named: dict[str, str] = Field(
        {}, description="By id, the label of each row that has it from a naming.", examples=[{}]
    )


class Naming(Request):
    label: Label = Field(description="A new class, or a known one.", examples=["port"])
    skip: list[Text] = Field(
        [], fail_fast=True, description="Ids that do not belong.", examples=[[]]
    )
    note: Note | None = Field(None, examples=["Fortified wines."])
    reviewer: Text | None = Field(None, examples=[None])
