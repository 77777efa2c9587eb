from typing import Annotated

from pydantic import Field

from safelabel.schemas import (
    NAME_PATTERN,
    AliasName,
    Answer,
    Contest,
    DatasetName,
    ModelName,
    Note,
    Paging,
    Request,
    Timestamp,
)

VersionReference = Annotated[str, Field(pattern=NAME_PATTERN)]


class Move(Request):
    version: Annotated[int, Field(strict=True, ge=1)] | VersionReference = Field(
        description="A number, another alias or `latest`, taken as it is now.", examples=[1]
    )
    reason: Note | None = Field(None, examples=["Better on last month's reviews."])
    if_better_on: DatasetName | None = Field(
        None,
        description="Only if it beats the alias's present version on this dataset's labels.",
        examples=[None],
    )


class MoveAnswer(Answer):
    alias: AliasName
    version: int | None = Field(description="Null when the alias was removed.", examples=[2])
    previous_version: int | None = Field(examples=[1])
    moved_by: str = Field(description="The API key's name, or `anonymous`.", examples=["deploy"])
    moved_at: Timestamp
    reason: str | None = Field(examples=["Better on last month's reviews."])
    comparison: Contest | None = Field(description="The figures of `if_better_on`.")


class Resolved(Answer):
    model: ModelName
    version: int = Field(examples=[1])


class HistoryFilter(Paging):
    alias: AliasName | None = None
