"""The Open Inference Protocol's messages, and a request's tensors as rows."""

import io
import math
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from typing import Annotated, Any, Literal

import jiter
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.schemas.common import Answer, ModelName, describe_faults, faults_refused
from safelabel.schemas.predictions import BY_CLASS, Deciding
from safelabel.tables.limits import JsonLimits

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


MOST_DIMENSIONS = 8
MOST_COSTS = 1_000

MOST_ROWS = 1_000_000
MOST_VALUES = 10_000_000
"""In all inputs together, and also in the answer's probabilities, which are held until the end."""
_JSON = JsonLimits(values=5_000_000, containers=MOST_ROWS + 100_000, fields=200_000)
_COSTS = JsonLimits(values=MOST_COSTS, containers=MOST_COSTS, fields=MOST_COSTS)

DATA_FRAME = "pd"
JSON_CELLS = "pd_json"
"""How a DataFrame's column of lists, or of mixed types, is sent: each cell is JSON in a string."""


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
        description="`precision`, `cost`, `min_recall` and `content_type`. With the type `pd`, "
        "each output is one column.",
    )
    inputs: list[RequestInput] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestOutput] | None = Field(None, fail_fast=True)


class DecidingQuery(Deciding):
    """The protocol's clients and gateways may add parameters of their own."""

    model_config = ConfigDict(extra="ignore")

    cost: list[str] = Field(
        [], max_length=MOST_COSTS, fail_fast=True, description="CLASS:N, as in /v1.", examples=[[]]
    )
    min_recall: list[str] = Field(
        [], max_length=MOST_COSTS, fail_fast=True, description="CLASS:R, as in /v1.", examples=[[]]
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


def parse_request(body: bytes, json_length: int | None) -> InferenceRequest:
    """Triton's client sends tensors as bytes after the JSON unless it is told not to."""
    end = len(body) if json_length is None else json_length
    _JSON.check(text := body[:end])
    try:
        request = InferenceRequest.model_validate(jiter.from_json(text))
    except ValidationError as error:
        raise InvalidInputError(describe_faults(error.errors(), "request")) from None
    except ValueError as error:
        raise InvalidInputError(f"request: Invalid JSON: {error}") from None
    _check_shapes(request.inputs)
    appended = io.BytesIO(body[end:])
    for tensor in request.inputs:
        if tensor.data is None:
            tensor.data = _read_binary(tensor, appended)
    return request


def deciding(request: InferenceRequest, query: DecidingQuery) -> DecidingQuery:
    """A parameter cannot be a list, so several costs come as a JSON array in a string."""
    asked = query.model_dump() | (request.parameters or {})
    for option in BY_CLASS:
        if isinstance(given := asked[option], str):
            asked[option] = [given]
            _COSTS.check(text := given.encode())
            with suppress(ValueError):
                asked[option] = jiter.from_json(text)
    with faults_refused("parameters"):
        return DecidingQuery.model_validate(asked)


def check_inner_json(values: Iterable[Any]) -> None:
    """JSON that comes inside strings was not counted with the body."""
    _JSON.check(",".join([value for value in values if type(value) is str]).encode())


def refuse_size(what: str) -> TooLargeError:
    return TooLargeError(f"{what}, the limit for tensors. /v1 predicts larger tables.")


def _check_shapes(inputs: list[RequestInput]) -> None:
    if any(tensor.shape[:1] > [MOST_ROWS] for tensor in inputs):
        raise refuse_size(f"The inputs have over {MOST_ROWS:,} rows")
    if sum(math.prod(tensor.shape) for tensor in inputs) > MOST_VALUES:
        raise refuse_size(f"The inputs have over {MOST_VALUES:,} values")


def _read_binary(tensor: RequestInput, appended: io.BytesIO) -> list[Any]:
    size = (tensor.parameters or {}).get("binary_data_size")
    if not isinstance(size, int) or size < 0 or len(raw := appended.read(min(size, 2**31))) < size:
        raise InvalidInputError(f"Input {tensor.name!r} has no `data`.")
    # One too many is enough to show that they do not fit the shape.
    most = math.prod(tensor.shape) + 1
    try:
        if tensor.datatype == "BYTES":
            return list(islice(_split_strings(raw), most))
        kind = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
        return list(np.frombuffer(raw, kind)[:most].tolist())
    except ValueError as error:
        raise InvalidInputError(f"Input {tensor.name!r} cannot be read: {error}") from None


def _split_strings(raw: bytes) -> Iterator[str]:
    """Each is UTF-8, after its length in four little-endian bytes."""
    stream = io.BytesIO(raw)
    while prefix := stream.read(4):
        length = int.from_bytes(prefix, "little")
        if len(text := stream.read(length)) < length:
            raise ValueError("a string is cut short")
        yield text.decode()


def content_type(*marked: RequestInput | InferenceRequest) -> str | None:
    """That of the first to have one."""
    stated = ((each.parameters or {}).get("content_type") for each in marked)
    return next((kind for kind in stated if isinstance(kind, str)), None)


def decoded(name: str, values: list[Any], kind: str | None) -> list[Any]:
    """Under `str`, `np`, `pd` and any unknown type, the values already are what they mean."""
    if kind not in _DECODERS:
        return values
    decode, meant = _DECODERS[kind]
    cells: list[Any] = []
    try:
        for value in values:
            cells.append(decode(value) if value and type(value) is str else value)
    except ValueError:
        raise InvalidInputError(
            f"Input {name!r} has the content_type {kind!r}, but its value {len(cells) + 1}, "
            f"{values[len(cells)]!r:.60}, is not {meant}."
        ) from None
    return cells


def _from_base64(text: str) -> str:
    return a2b_base64(text, strict_mode=True).decode()


def _from_iso(text: str) -> str | None:
    # NaT is how pandas writes a missing time.
    return None if text == "NaT" else datetime.fromisoformat(text).isoformat()


def _from_json(text: str) -> Any:
    return jiter.from_json(text.encode())


_DECODERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "base64": (_from_base64, "UTF-8 text in base64"),
    "datetime": (_from_iso, "an ISO 8601 date"),
    JSON_CELLS: (_from_json, "JSON"),
}


def to_rows(
    request: InferenceRequest, layouts: Sequence[Sequence[str]]
) -> Iterator[dict[str, Any]]:
    """Take a tensor for each column, or one matrix whose columns are one of `layouts`.

    Any refusal comes now. Each row is made when it is asked for.
    """
    inputs = request.inputs
    marked = [(tensor, content_type(tensor, request)) for tensor in inputs]
    check_inner_json(
        chain.from_iterable(_flatten(tensor) for tensor, kind in marked if kind == JSON_CELLS)
    )
    columns = {tensor.name: _cells(tensor, kind) for tensor, kind in marked}
    if len(columns) < len(inputs):
        raise InvalidInputError("Two inputs have the same name.")
    first = inputs[0]
    if odd := next((tensor for tensor in inputs if tensor.shape[0] != first.shape[0]), None):
        lengths = ", ".join(f"{each.name!r} has {each.shape[0]}" for each in (first, odd))
        raise InvalidInputError(f"The inputs differ in their number of rows: {lengths}.")
    if len(inputs) > 1 or any(first.name in layout for layout in layouts):
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    width, rows = math.prod(first.shape[1:]), columns[first.name]
    for layout in layouts:
        if len(layout) == width:
            return (dict(zip(layout, row if width > 1 else [row], strict=True)) for row in rows)
        if len(layout) == 1:
            return ({layout[0]: vector} for vector in rows)
    raise InvalidInputError(
        f"Input {first.name!r} is not a column, and as a matrix it needs the shape "
        f"[rows, {len(layouts[0])}], not {first.shape}."
    )


def _cells(tensor: RequestInput, kind: str | None) -> Iterator[Any]:
    """A value for each row: a scalar, or a list where the tensor is wider than 1."""
    flat = _flatten(tensor)
    if not tensor.shape or len(flat) != math.prod(tensor.shape) or not flat:
        raise InvalidInputError(
            f"Input {tensor.name!r} has {len(flat)} values for the shape {tensor.shape}, "
            "and needs at least one row."
        )
    width = len(flat) // tensor.shape[0]
    # Only NaN differs from itself.
    values = (value if value == value else None for value in decoded(tensor.name, flat, kind))
    return values if width == 1 else map(list, zip(*[values] * width, strict=True))


def _flatten(tensor: RequestInput) -> list[Any]:
    flat = tensor.data or []
    for _ in range(MOST_DIMENSIONS):
        if list not in map(type, flat):
            return flat
        flat = [value for item in flat for value in (item if type(item) is list else (item,))]
    raise InvalidInputError(f"Input {tensor.name!r} is nested over {MOST_DIMENSIONS} lists deep.")
