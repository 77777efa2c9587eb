"""Scoring rows with a stored version."""

import pyarrow as pa

from app.db.engine import Database
from app.models.artifact import Artifact
from app.models.cache import ModelCache
from app.models.service import find_version
from app.predictions.schemas import Predictions, RowPrediction
from app.tabular import cells
from app.tabular.reader import Upload, read_table

UNFAMILIAR = "This row is far from all training rows, so the prediction is a guess."


def predict(
    db: Database, cache: ModelCache, name: str, reference: str, upload: Upload
) -> Predictions:
    with db.read() as session:
        version = find_version(session, name, reference)
    artifact = cache.get(str(version.blob_id))
    predictions = score(artifact, read_table(upload))
    return Predictions(model=name, version=version.number, predictions=predictions)


def score(artifact: Artifact, table: pa.Table) -> list[RowPrediction]:
    classes, id_column = artifact.header.classes, artifact.header.id_column
    encoded = artifact.encoder.encode(table)
    answer = artifact.predictor.predict(encoded.features)
    has_ids = id_column in table.column_names
    ids = cells.to_text(id_column, table[id_column]).to_pylist() if has_ids else [None] * len(table)
    return [
        RowPrediction(
            id=ids[row],
            label=classes[probabilities.argmax()],
            probabilities=dict(zip(classes, probabilities.tolist(), strict=True)),
            baseline=classes[answer.baseline[row].argmax()],
            warnings=encoded.warnings.get(row, []) + [UNFAMILIAR] * bool(answer.unfamiliar[row]),
        )
        for row, probabilities in enumerate(answer.probabilities)
    ]
