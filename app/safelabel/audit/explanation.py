"""The labels that moved a prediction most."""

import numpy as np

from safelabel.access.schemas import Caller
from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import Explanation, Explanations, Influence, LabeledRow
from safelabel.errors import InvalidInputError
from safelabel.learning.numerics.arrays import Floats
from safelabel.predictions.inputs import Input, from_source
from safelabel.predictions.schemas import RowPrediction
from safelabel.predictions.service import predict
from safelabel.tabular.options import ReadOptions
from safelabel.tabular.source import Source

MAX_ROWS = 20
INFLUENCES = 5


def explain(
    audited: AuditedVersion, caller: Caller, source: Source, options: ReadOptions
) -> Explanations:
    if source.n_rows > MAX_ROWS:
        raise InvalidInputError(
            f"Up to {MAX_ROWS} rows are explained at once, not {source.n_rows:,}."
        )
    parts = list(from_source(audited.artifact, source, options).parts)
    predictions = [
        row for part in predict(audited, caller, Input(parts, [])) for row in part.rows()
    ]
    explained = [
        audited.artifact.predictor.explain(part.encoded.features, audited.extras(part.cells))
        for part in parts
    ]
    rows = [row for each in explained for row in zip(each.scores, each.influence, strict=True)]
    return Explanations(
        model=audited.model,
        version=audited.number,
        covers=_covers(explained[0].untraced),
        explanations=[
            _explain_row(audited, prediction, *row)
            for prediction, row in zip(predictions, rows, strict=True)
        ],
    )


def _covers(untraced: tuple[str, ...]) -> str:
    if not untraced:
        return "The labels' effects cover the whole model, but for one constant a class."
    return (
        "The labels' effects cover the model's kernels. They leave out what cannot be traced to "
        f"single labels: {', '.join(untraced)}."
    )


def _explain_row(
    audited: AuditedVersion, prediction: RowPrediction, scores: Floats, influence: Floats
) -> Explanation:
    first, second = np.argsort([-p for p in prediction.probabilities.values()], kind="stable")[:2]
    effects = influence[:, first] - influence[:, second]
    places = np.argsort(-np.abs(effects), kind="stable")
    return Explanation(
        **prediction.model_dump(),
        runner_up=audited.artifact.header.classes[second],
        lead=scores[first] - scores[second],
        traced_lead=effects.sum(),
        influences=[
            Influence(**LabeledRow.model_validate(row).model_dump(), effect=effects[place])
            for place, row in audited.first_samples(places, INFLUENCES).items()
        ],
    )
