"""Requests that are small beside what a careless service would make of them."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

INFER = "/v2/models/d/infer"


class Sent(NamedTuple):
    path: str
    body: bytes
    headers: dict[str, str]


def as_json(path: str, body: Any) -> Sent:
    text = json.dumps(body, separators=(",", ":")).encode()
    return Sent(path, text, {"content-type": "application/json"})


def _tensor(rows: int, **fields: Any) -> dict[str, Any]:
    return {"name": "x", "datatype": "INT8", "shape": [rows], **fields}


def _one_byte_rows(rows: int) -> Sent:
    head = as_json(INFER, {"inputs": [_tensor(rows, parameters={"binary_data_size": rows})]}).body
    return Sent(INFER, head + bytes(rows), {"Inference-Header-Content-Length": str(len(head))})


def _names(count: int) -> dict[str, int]:
    return dict.fromkeys(map("{:x}".format, range(count)), 0)


def _reviews(count: int) -> Sent:
    reviews = [{"id": "r0", "action": "relabel", "label": f"c{n}"} for n in range(count)]
    return as_json("/v1/datasets/reviewed/reviews", {"reviews": reviews})


_JOB = {"dataset": "d", "model": "m"}

REQUESTS: dict[str, Callable[[], Sent]] = {
    "/v2, 500,000 empty inputs": lambda: as_json(INFER, {"inputs": [{}] * 500_000}),
    "/v2, ten million empty inputs": lambda: as_json(INFER, {"inputs": [{}] * 10_000_000}),
    "/v2, a shape of 500,000 entries": lambda: as_json(
        INFER, {"inputs": [_tensor(1, shape=[-1] * 500_000, data=[1])]}
    ),
    "/v2, 1.5 million one-byte rows": lambda: _one_byte_rows(1_500_000),
    "/v2, a million one-byte rows": lambda: _one_byte_rows(1_000_000),
    "/v2, one output named 10,000 times": lambda: as_json(
        INFER,
        {"inputs": [_tensor(1_500, data=[1] * 1_500)], "outputs": [{"name": "label"}] * 10_000},
    ),
    "Two million `methods`": lambda: as_json(
        "/v1/comparisons", {"dataset": "d", "methods": [0] * 2_000_000}
    ),
    "380,000 unknown fields": lambda: as_json("/v1/jobs", _JOB | _names(380_000)),
    "99,000 unknown fields": lambda: as_json("/v1/jobs", _JOB | _names(99_000)),
    "380,000 unknown parameters": lambda: as_json("/v1/jobs", _JOB | {"params": _names(380_000)}),
    "99,000 columns of no known type": lambda: as_json(
        "/v1/datasets", {"name": "e", "columns": _names(99_000)}
    ),
    "10,000 unknown options": lambda: as_json(
        f"/v1/datasets/d/batches?{'&'.join(_names(10_000))}", [{"x": 1}]
    ),
    "10,000 reviews, each to a new class": lambda: _reviews(10_000),
    "9,000 reviews, each to a new class": lambda: _reviews(9_000),
}
