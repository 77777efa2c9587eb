"""Scored rows as JSON, CSV or Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from app.learning.contract import Prediction
from app.models.artifact import Artifact
from app.predictions.schemas import Predictions, RowPrediction
from app.tabular.encoder import Encoded
from app.tabular.export import FileFormat, export

UNFAMILIAR = "This row is far from all training rows, so the prediction is a guess."


@dataclass(frozen=True)
class Scored:
    classes: Sequence[str]
    ids: list[str | None]
    prediction: Prediction
    warnings: dict[int, list[str]]

    @classmethod
    def by(cls, artifact: Artifact, ids: list[str | None], encoded: Encoded) -> Self:
        prediction = artifact.predictor.predict(encoded.features)
        warnings = dict(encoded.warnings)
        for row in prediction.unfamiliar.nonzero()[0].tolist():
            warnings[row] = [*warnings.get(row, ()), UNFAMILIAR]
        return cls(artifact.header.classes, ids, prediction, warnings)

    def rows(self) -> list[RowPrediction]:
        return list(self.each_row())

    def each_row(self) -> Iterator[RowPrediction]:
        """For many rows: holding them all at once would keep the garbage collector busy."""
        labels, baselines = self._labels()
        for row, probabilities in enumerate(self.prediction.probabilities):
            yield RowPrediction(
                id=self.ids[row],
                label=labels[row],
                probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
                baseline=baselines[row],
                warnings=self.warnings.get(row, []),
            )

    def table(self, schema: pa.Schema) -> pa.Table:
        warnings = [" ".join(self.warnings.get(row, ())) or None for row in range(len(self.ids))]
        probabilities = self.prediction.probabilities.T
        return pa.table([self.ids, *self._labels(), *probabilities, warnings], schema=schema)

    def _labels(self) -> tuple[list[str], list[str]]:
        ours, twins = self.prediction.probabilities, self.prediction.baseline
        return (
            [self.classes[best] for best in ours.argmax(axis=1).tolist()],
            [self.classes[best] for best in twins.argmax(axis=1).tolist()],
        )


def as_json(empty: Predictions, scored: Iterable[Scored]) -> Iterator[bytes]:
    """The document `empty`, with the rows written into its list as they are scored."""
    # Inside a string these quotes would be escaped, so this can only be the field.
    before, field, after = empty.model_dump_json().partition('"predictions":[')
    lead = before + field
    for part in scored:
        yield (lead + ",".join(row.model_dump_json() for row in part.each_row())).encode()
        lead = ","
    yield after.encode()


def as_file(
    classes: Sequence[str], scored: Iterable[Scored], warnings: list[str], kind: FileFormat
) -> Iterator[bytes]:
    """A file has no other place for `warnings` about the whole table than its first row."""
    schema = pa.schema(
        {
            **dict.fromkeys(("id", "label", "baseline"), pa.string()),
            **{f"probability_{name}": pa.float64() for name in classes},
            "warnings": pa.string(),
        }
    )

    def tables() -> Iterator[pa.Table]:
        for position, part in enumerate(scored):
            if position == 0:
                part.warnings[0] = warnings + part.warnings.get(0, [])
            yield part.table(schema)

    return export(schema, tables(), kind)
