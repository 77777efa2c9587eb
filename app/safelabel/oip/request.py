"""A request's body as tensors that are within the limits, and its parameters as options."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import jiter
import numpy as np
from pydantic import ValidationError

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.json_size import JsonLimits
from safelabel.oip.schemas import MOST_COSTS, DecidingQuery, InferenceRequest, RequestInput
from safelabel.schemas import describe_faults

MOST_ROWS = 1_000_000
MOST_VALUES = 10_000_000
"""In all inputs together, and also in the answer's probabilities, which are held until the end."""

_JSON = JsonLimits(values=5_000_000, containers=MOST_ROWS + 100_000, fields=200_000)
_COSTS = JsonLimits(values=MOST_COSTS, containers=MOST_COSTS, fields=MOST_COSTS)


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
    if isinstance(cost := asked["cost"], str):
        asked["cost"] = [cost]
        _COSTS.check(text := cost.encode())
        with suppress(ValueError):
            asked["cost"] = jiter.from_json(text)
    try:
        return DecidingQuery.model_validate(asked)
    except ValidationError as error:
        raise InvalidInputError(describe_faults(error.errors(), "parameters")) from None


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
