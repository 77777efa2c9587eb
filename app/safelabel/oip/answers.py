"""Scored rows as the protocol's tensors, without an object for each row."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_json

from safelabel.models.cache import LoadedVersion
from safelabel.oip.schemas import InferenceResponse, ResponseOutput, TensorMetadata
from safelabel.predictions.answers import Scored

PROBABILITY_OF = "probability_"
"""Before a class, the name of its own column, as in /v1's CSV."""


def as_json(
    version: LoadedVersion, request_id: str, outputs: list[TensorMetadata], scored: Sequence[Scored]
) -> Iterator[bytes]:
    number = str(version.number)
    empty = InferenceResponse(
        model_name=version.model, model_version=number, id=request_id, outputs=[]
    )
    start, end = _around(empty, "outputs")
    yield start
    for position, output in enumerate(outputs):
        parameters = _parameters(output, version)
        before, after = _around(
            ResponseOutput(**dict(output), data=[], parameters=parameters), "data"
        )
        lead = b"," * bool(position) + before
        for part in scored:
            yield lead + to_json(_data(output.name, part))[1:-1]
            lead = b","
        yield after
    yield end


def _around(answer: BaseModel, empty_list: str) -> tuple[bytes, bytes]:
    # Inside a string these quotes would be escaped, so this can only be the field.
    before, field, after = answer.model_dump_json().partition(f'"{empty_list}":[')
    return (before + field).encode(), after.encode()


def _parameters(output: TensorMetadata, version: LoadedVersion) -> dict[str, str]:
    # MLServer's codecs decode by `content_type`. A parameter cannot be a list, hence the JSON.
    if output.name == "probabilities":
        return {"classes": json.dumps(version.artifact.header.classes)}
    return {"content_type": "str"} if output.datatype == "BYTES" else {}


def _data(output: str, part: Scored) -> Any:
    match output:
        case "label":
            return part.labels
        case "baseline":
            return part.baselines
        case "decision":
            return part.policy.decide(part.prediction)
        case "warnings":
            shared = part.policy.warnings
            return [" ".join(part.warnings.get(row, []) + shared) for row in range(len(part.ids))]
    if output.startswith(PROBABILITY_OF):
        column = part.classes.index(output.removeprefix(PROBABILITY_OF))
        return part.prediction.probabilities[:, column].tolist()
    return np.ravel(getattr(part.prediction, output)).tolist()
