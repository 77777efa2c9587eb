"""Finishing the OpenAPI document: our error shape, and a whole example for every body."""

from typing import Any

from safelabel.http.problems import MEDIA_TYPE, InferenceError, Problem, speaks_inference_protocol

Json = dict[str, Any]


def finish(document: Json) -> Json:
    schemas = document["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for shape in (Problem, InferenceError):
        schemas[shape.__name__] = shape.model_json_schema()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            responses = operation["responses"]
            responses.pop("422", None)
            responses["4XX"] = _failure(path, "Refused, with the cause.")
            responses["503"] = _failure(path, "The database is unavailable.")
            if method != "get":
                responses["507"] = _failure(path, "A disk is full.")
            for body in (operation.get("requestBody", {}), *responses.values()):
                for media_type, media in body.get("content", {}).items():
                    if media_type in ("application/json", MEDIA_TYPE) and "example" not in media:
                        media["example"] = _example(media["schema"], schemas)
    return document


def _failure(path: str, description: str) -> Json:
    inference = speaks_inference_protocol(path)
    media_type, shape = ("application/json", InferenceError) if inference else (MEDIA_TYPE, Problem)
    schema = {"$ref": f"#/components/schemas/{shape.__name__}"}
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _example(schema: Json, schemas: Json) -> Any:
    """Put together from the examples and defaults of the fields."""
    if "examples" in schema:
        return schema["examples"][0]
    if "$ref" in schema:
        return _example(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], schemas)
    if "properties" in schema:
        return {name: _example(field, schemas) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [_example(schema["items"], schemas)]
    if isinstance(schema.get("additionalProperties"), dict):
        return {"barolo": _example(schema["additionalProperties"], schemas)}
    return schema.get("default")
