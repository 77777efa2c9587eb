"""The labels that moved a prediction most."""

import numpy as np
import pyarrow as pa

from app.audit.schemas import Explanation, Explanations, Influence, LabeledRow
from app.audit.subject import Subject
from app.errors import InvalidInputError
from app.learning.contract import Floats
from app.predictions.answers import Scored
from app.predictions.schemas import RowPrediction
from app.tabular.options import ReadOptions
from app.tabular.source import Source
from app.tabular.values import ValueReader

MAX_ROWS = 20
INFLUENCES = 5


def explain(subject: Subject, source: Source, options: ReadOptions) -> Explanations:
    if source.n_rows > MAX_ROWS:
        raise InvalidInputError(
            f"Up to {MAX_ROWS} rows are explained at once, not {source.n_rows:,}."
        )
    artifact, encoder = subject.artifact, subject.artifact.encoder
    reader = ValueReader(source, encoder.columns, encoder.habits, options)
    encoded = encoder.encode(pa.concat_tables(map(reader.read, source)))
    ids = [i for chunk in source for i in chunk.cells(artifact.header.id_column).text.to_pylist()]
    predictions = Scored.by(artifact, ids, encoded).rows()
    influences = artifact.predictor.influence(encoded.features)
    return Explanations(
        model=subject.model,
        version=subject.number,
        explanations=[
            _explain_row(subject, *pair) for pair in zip(predictions, influences, strict=True)
        ],
    )


def _explain_row(subject: Subject, prediction: RowPrediction, influence: Floats) -> Explanation:
    first, second = np.argsort([-p for p in prediction.probabilities.values()], kind="stable")[:2]
    effects = influence[:, first] - influence[:, second]
    places = np.argsort(-np.abs(effects), kind="stable")[:INFLUENCES]
    return Explanation(
        **prediction.model_dump(),
        runner_up=subject.artifact.header.classes[second],
        influences=[
            Influence(**LabeledRow.model_validate(row).model_dump(), effect=effects[place])
            for place, row in zip(places, subject.samples_at(places), strict=True)
        ],
    )
