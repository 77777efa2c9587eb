from pydantic import Field

from safelabel.datasets.reviews.schemas import RowId
from safelabel.schemas import Answer, DatasetName, ModelName, Request, Timestamp


class NewErasure(Request):
    ids: list[RowId] = Field(min_length=1, max_length=10_000, fail_fast=True, examples=[["w171"]])


class ErasureAnswer(Answer):
    number: int = Field(description="Its place among the dataset's erasures.", examples=[1])
    rows: int = Field(description="How many rows it took from this dataset.", examples=[1])
    erased_by: str = Field(description="The API key's name, or `anonymous`.", examples=["privacy"])
    erased_at: Timestamp


class HoldingVersion(Answer):
    model: ModelName
    version: int = Field(examples=[1])


class ErasureOutcome(ErasureAnswer):
    unknown: list[str] = Field(
        description="Ids that the dataset did not have. They were still erased from the log.",
        examples=[[]],
    )
    datasets: list[DatasetName] = Field(
        description="The other datasets of its models, from which the same rows were erased.",
        examples=[[]],
    )
    versions: list[HoldingVersion] = Field(
        description="Those whose models still hold features of rows erased now or earlier. "
        "Retrain, and then delete them."
    )
    remains: str | None = Field(
        description="What the database keeps of the rows all the same.", examples=[None]
    )
