"""Stored versions as the protocol's models."""

from collections.abc import Iterator

from sqlalchemy import select

from safelabel.access.schemas import Caller
from safelabel.db.base import new_id
from safelabel.db.engine import Database
from safelabel.errors import InvalidInputError
from safelabel.models.artifact import Artifact
from safelabel.models.cache import LoadedVersion
from safelabel.models.tables import Version
from safelabel.oip.answers import PROBABILITY_OF, as_json
from safelabel.oip.content_types import DATA_FRAME, content_type
from safelabel.oip.request import MOST_VALUES, refuse_size
from safelabel.oip.schemas import (
    InferenceRequest,
    ModelMetadata,
    TensorMetadata,
)
from safelabel.oip.tensors import to_rows
from safelabel.predictions.inputs import expected_by, from_rows, from_source
from safelabel.predictions.policy import Policy
from safelabel.predictions.schemas import Deciding
from safelabel.predictions.service import Live, predict
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import ReadOptions
from safelabel.tabular.reader import read_rows

FEW_ROWS = 1_000
"""So many are worth holding whole, for the quicker ways of reading and answering."""


def describe(db: Database, version: LoadedVersion) -> ModelMetadata:
    name, artifact = version.model, version.artifact
    numbers = select(Version.number).where(Version.model == name, Version.number.is_not(None))
    with db.read() as session:
        versions = [str(number) for number in session.scalars(numbers.order_by(Version.number))]
    types = {column.name: column.type for column in artifact.encoder.columns}
    inputs = [
        TensorMetadata(
            name=column,
            datatype="FP64" if types[column] in ("number", "vector") else "BYTES",
            shape=[-1, -1 if types[column] == "vector" else 1],
        )
        for column in _needed(artifact)
    ]
    outputs = list(_outputs(artifact, rows=-1).values())
    return ModelMetadata(
        name=name, versions=versions, platform="safelabel", inputs=inputs, outputs=outputs
    )


def infer(
    version: LoadedVersion,
    caller: Caller,
    live: Live,
    request: InferenceRequest,
    asked: Deciding,
    limits: Limits,
) -> Iterator[bytes]:
    """An `InferenceResponse`, in pieces. All rows are scored, or refused, before the first."""
    artifact, policy = version.artifact, Policy.of(version, asked)
    rows = to_rows(request, layouts=[_needed(artifact), artifact.header.table_columns])
    n_rows = request.inputs[0].shape[0]
    if n_rows * len(artifact.header.classes) > MOST_VALUES:
        raise refuse_size(f"The answer would have over {MOST_VALUES:,} probabilities")
    outputs = _wanted(artifact, request, policy)
    if n_rows <= FEW_ROWS:
        checked = from_rows(artifact, list(rows), limits)
    else:
        source = read_rows(rows, limits, expected_by(artifact))
        checked = from_source(artifact, source, ReadOptions())
    scored = list(predict(version, caller, checked, policy, live))
    request_id = new_id() if request.id is None else request.id
    return as_json(version, request_id, outputs, scored)


def _wanted(artifact: Artifact, request: InferenceRequest, policy: Policy) -> list[TensorMetadata]:
    n_rows = request.inputs[0].shape[0]
    outputs = _outputs(artifact, n_rows)
    if not policy.bar:
        outputs.pop("decision", None)
    by_class = dict.fromkeys(PROBABILITY_OF + name for name in artifact.header.classes)
    if request.outputs:
        names = list(dict.fromkeys(output.name for output in request.outputs))
    else:
        names = list(outputs)
        # MLServer takes each output for one column of a DataFrame, which a matrix cannot be.
        if content_type(request) == DATA_FRAME:
            matrix = names.index("probabilities")
            names[matrix : matrix + 1] = by_class
    if unknown := [name for name in names if name not in outputs and name not in by_class]:
        known = ", ".join([*outputs, f"{PROBABILITY_OF}CLASS"])
        hint = " It needs the parameter `precision`." * (unknown[0] == "decision")
        raise InvalidInputError(f"Output {unknown[0]!r} is not one of {known}.{hint}")
    return [
        outputs.get(name) or TensorMetadata(name=name, datatype="FP64", shape=[n_rows, 1])
        for name in names
    ]


def _needed(artifact: Artifact) -> list[str]:
    """The columns that the model uses, in the order of the table that it was trained on."""
    used = {column.name for column in artifact.encoder.columns}
    return [column for column in artifact.header.table_columns if column in used]


def _outputs(artifact: Artifact, rows: int) -> dict[str, TensorMetadata]:
    n_classes = len(artifact.header.classes)
    tensors = [
        TensorMetadata(name="label", datatype="BYTES", shape=[rows, 1]),
        TensorMetadata(name="probabilities", datatype="FP64", shape=[rows, n_classes]),
        TensorMetadata(name="baseline", datatype="BYTES", shape=[rows, 1]),
        TensorMetadata(name="warnings", datatype="BYTES", shape=[rows, 1]),
    ]
    if artifact.track_record:
        tensors += [
            TensorMetadata(name="novelty", datatype="FP64", shape=[rows, 1]),
            TensorMetadata(name="decision", datatype="BYTES", shape=[rows, 1]),
        ]
    return {tensor.name: tensor for tensor in tensors}
