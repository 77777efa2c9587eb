"""The methods that a job can name, and whether one can do what is asked of it."""

from typing import Any

from pydantic import ValidationError

from safelabel.datasets.schemas import Counts
from safelabel.errors import InvalidInputError
from safelabel.jobs.extent import Extent
from safelabel.jobs.memory import MemoryLimit
from safelabel.jobs.schemas import MethodAnswer
from safelabel.learning.contract import Method, P
from safelabel.learning.methods import METHODS
from safelabel.schemas import Page, describe_faults


def list_all() -> Page[MethodAnswer]:
    methods = [
        MethodAnswer(
            name=method.name,
            summary=method.summary,
            twin=method.twin,
            params=method.params.model_json_schema(),
            max_rows=method.max_rows,
            max_labels=method.max_labels,
        )
        for method in METHODS.values()
    ]
    return Page(items=methods, next=None)


def find(name: str, field: str) -> Method[Any]:
    if name not in METHODS:
        raise InvalidInputError(f"{field}: {name!r} is not one of {', '.join(METHODS)}")
    return METHODS[name]


def read_params(method: Method[P], params: dict[str, Any], field: str) -> P:
    try:
        return method.params.model_validate(params, strict=True)
    except ValidationError as error:
        known = ", ".join(method.params.model_json_schema()["properties"])
        faults = describe_faults(error.errors(), field)
        raise InvalidInputError(f"{faults}. The parameters of {method.name} are {known}.") from None


def require_fits(method: Method[Any], extent: Extent, memory: MemoryLimit | None) -> None:
    if reason := _why_too_many(method, extent.counts):
        raise InvalidInputError(f"{reason} `GET /v1/methods` lists each method's limits.")
    if reason := why_too_large(method, extent, memory):
        raise InvalidInputError(reason)


def why_too_large(method: Method[Any], extent: Extent, memory: MemoryLimit | None) -> str | None:
    too_many = _why_too_many(method, extent.counts)
    return too_many or (memory.why_exceeded(method, extent) if memory else None)


def _why_too_many(method: Method[Any], counts: Counts) -> str | None:
    sizes = (("rows", counts.rows, method.max_rows), ("labels", counts.labeled, method.max_labels))
    for what, size, limit in sizes:
        if limit is not None and size > limit:
            return (
                f"Method {method.name!r} holds at most {limit:,} {what}, and the dataset has "
                f"{size:,}."
            )
    return None
