from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from safelabel.predictions.schemas import Deciding
from safelabel.schemas import Answer, ModelName

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


MOST_DIMENSIONS = 8
MOST_COSTS = 1_000


class RequestInput(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(
        max_length=MOST_DIMENSIONS, fail_fast=True
    )
    datatype: Datatype
    parameters: dict[str, Any] | None = Field(
        None, description="A `content_type` of `base64`, `datetime` or `pd_json` is decoded."
    )
    data: list[Any] | None = Field(
        None, description="Row by row. Absent when the tensor follows the JSON as bytes."
    )

    @field_validator("data", mode="before")
    @classmethod
    def _allow_a_lone_string(cls, data: Any) -> Any:
        """As MLServer does."""
        return [data] if isinstance(data, str) else data


class RequestOutput(BaseModel):
    name: str


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = Field(
        None,
        description="`precision`, `cost` and `content_type`. With the type `pd`, each output is "
        "one column.",
    )
    inputs: list[RequestInput] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestOutput] | None = Field(None, fail_fast=True)


class DecidingQuery(Deciding):
    """The protocol's clients and gateways may add parameters of their own."""

    model_config = ConfigDict(extra="ignore")

    cost: list[str] = Field(
        [], max_length=MOST_COSTS, fail_fast=True, description="CLASS:N, as in /v1.", examples=[[]]
    )


class TensorMetadata(Answer):
    name: str = Field(examples=["label"])
    datatype: Datatype = Field(examples=["BYTES"])
    shape: list[int] = Field(examples=[[1, 1]])


class ResponseOutput(TensorMetadata):
    data: list[Any] = Field(examples=[["barolo"]])
    parameters: dict[str, str] = Field(examples=[{"content_type": "str"}])


class InferenceResponse(Answer):
    model_name: ModelName
    model_version: str = Field(examples=["1"])
    id: str = Field(examples=["42"])
    outputs: list[ResponseOutput]


class ModelMetadata(Answer):
    name: ModelName
    versions: list[str] = Field(examples=[["1"]])
    platform: str = Field(examples=["safelabel"])
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Answer):
    name: str = Field(examples=["safelabel"])
    version: str = Field(examples=["0.1.0"])
    extensions: list[str] = Field(examples=[[]])


class ServerState(Answer):
    """The specification has `live` in both probes' answers, and KServe's client reads `ready`."""

    live: bool = True
    ready: bool = True


class ModelState(Answer):
    name: ModelName
    ready: bool = True
