"""A request's tensors as rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from safelabel.errors import InvalidInputError
from safelabel.oip.content_types import JSON_CELLS, content_type, decoded
from safelabel.oip.request import check_inner_json
from safelabel.oip.schemas import MOST_DIMENSIONS, InferenceRequest, RequestInput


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
