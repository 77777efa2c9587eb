"""Finishing the OpenAPI document: sections, errors, examples, and forms that generators read."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import models_json_schema

from safelabel.service.http.files import Rows
from safelabel.service.http.problems import (
    MEDIA_TYPE,
    InferenceError,
    Problem,
    speaks_inference_protocol,
)
from safelabel.service.serving.tensors import InferenceRequest

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_UNSEEN_BY_FASTAPI = (Problem, InferenceError, Rows, InferenceRequest)

_START = "Start here"
_SECTIONS = {
    _START: "From a table to predictions, in order. Most programs need no other route.",
    "Datasets": "Send rows, votes and pairs. Read them back, or erase them.",
    "Jobs": "Train a model, and follow or cancel the work.",
    "Models": "Read what a version learned, with the weight and risk of every row.",
    "Audit": "Find wrong labels, mend them, and judge a model.",
    "Predictions": "Get answers for new rows.",
    "Aliases": "Choose the version that answers.",
    "Live traffic": "See what a model was asked, and whether that has drifted.",
    "Comparing methods": "Try several methods on the same labels.",
    "Open Inference Protocol": "Predict from the clients of KServe, MLServer and Triton.",
    "Health": "For probes and monitoring.",
}
_MAIN_ROUTES = (
    "create_dataset",
    "append_batch",
    "submit_job",
    "get_job",
    "get_version",
    "list_samples",
    "append_reviews",
    "move_alias",
    "predict",
)


def finish(document: Json) -> Json:
    _put_main_routes_first(document)
    schemas = document["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    _, unseen = models_json_schema(
        [(shape, "validation") for shape in _UNSEEN_BY_FASTAPI], ref_template=_SCHEMAS + "{model}"
    )
    schemas.update(unseen["$defs"])
    requests = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            responses.pop("422", None)
            responses["4XX"] = _failure(path, "Refused, with the cause.")
            responses["503"] = _failure(path, "The database is unavailable.")
            if method != "get":
                responses["507"] = _failure(path, "A disk is full.")
            requests.append(request := operation.get("requestBody", {}))
            for body in (request, *responses.values()):
                for media_type, media in body.get("content", {}).items():
                    if media_type in ("application/json", MEDIA_TYPE) and "example" not in media:
                        media["example"] = _example(media["schema"], schemas)
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "header":
                    _drop_null(parameter["schema"])
    # Last, since the examples are made from the defaults.
    for request in requests:
        for media in request.get("content", {}).values():
            for schema in _within(media["schema"], schemas):
                _describe_default(schema)
                _type_values(schema)
    return document


def _put_main_routes_first(document: Json) -> None:
    paths = document["paths"]
    by_name = {each["operationId"]: (path, each) for path in paths for each in paths[path].values()}
    for name in _MAIN_ROUTES:
        # As a second tag, since generators name their modules after the first.
        by_name[name][1]["tags"] = [*by_name[name][1]["tags"], _START]
    document["paths"] = dict.fromkeys(by_name[name][0] for name in _MAIN_ROUTES) | paths
    document["tags"] = [{"name": name, "description": text} for name, text in _SECTIONS.items()]


def _within(schema: Json, schemas: Json) -> Iterator[Json]:
    """The schema and all that it is made of."""
    yield schema
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    parts += [schema.get("items"), schema.get("additionalProperties")]
    if "$ref" in schema:
        parts.append(schemas[schema["$ref"].removeprefix(_SCHEMAS)])
    for part in parts:
        if isinstance(part, dict):
            yield from _within(part, schemas)


def _describe_default(schema: Json) -> None:
    """openapi-typescript makes a field required if it has a `default`."""
    if (default := schema.pop("default", None)) is not None:
        said = f"{schema.get('description', '')} By default `{json.dumps(default)}`."
        schema["description"] = said.lstrip()


def _type_values(schema: Json) -> None:
    """Generators take a mapping's values from `additionalProperties` alone."""
    for pattern, values in schema.pop("patternProperties", {}).items():
        schema["additionalProperties"] = values
        schema.setdefault("propertyNames", {})["pattern"] = pattern


def _drop_null(schema: Json) -> None:
    """A header cannot be null, and openapi-python-client turns no union into text."""
    for option in schema.pop("anyOf", ()):
        if option != {"type": "null"}:
            schema.update(option)


def _failure(path: str, description: str) -> Json:
    inference = speaks_inference_protocol(path)
    media_type, shape = ("application/json", InferenceError) if inference else (MEDIA_TYPE, Problem)
    schema = {"$ref": _SCHEMAS + shape.__name__}
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _example(schema: Json, schemas: Json) -> Any:
    """Put together from the examples and defaults of the fields."""
    if "examples" in schema:
        return schema["examples"][0]
    if "$ref" in schema:
        return _example(schemas[schema["$ref"].removeprefix(_SCHEMAS)], schemas)
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], schemas)
    if "properties" in schema:
        return {name: _example(field, schemas) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [_example(schema["items"], schemas)]
    if isinstance(schema.get("additionalProperties"), dict):
        return {"barolo": _example(schema["additionalProperties"], schemas)}
    return schema.get("default")
