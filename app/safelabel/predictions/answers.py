"""Scored rows as JSON, CSV or Parquet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from safelabel.learning.contract import Prediction
from safelabel.learning.evaluation.decisions import cheapest
from safelabel.learning.numerics.arrays import Floats
from safelabel.models.cache import LoadedVersion
from safelabel.predictions.policy import Policy
from safelabel.predictions.schemas import Predictions, RowPrediction
from safelabel.schemas import AnswerFormat
from safelabel.tabular.export import FileFormat, export


@dataclass(frozen=True)
class Scored:
    classes: Sequence[str]
    ids: list[str | None]
    prediction: Prediction
    warnings: dict[int, list[str]]
    policy: Policy

    @cached_property
    def labels(self) -> list[str]:
        return self._cheapest(self.prediction.probabilities)

    @cached_property
    def baselines(self) -> list[str]:
        return self._cheapest(self.prediction.baseline)

    def records(self) -> Iterator[dict[str, Any]]:
        """One at a time: holding many at once would keep the garbage collector busy."""
        novelty, decisions = self.prediction.novelty, self.policy.decide(self.prediction)
        for row, probabilities in enumerate(self.prediction.probabilities):
            yield {
                "id": self.ids[row],
                "label": self.labels[row],
                "probabilities": dict(zip(self.classes, probabilities.tolist(), strict=True)),
                "baseline": self.baselines[row],
                "warnings": self.warnings.get(row, []),
                "novelty": None if novelty is None else float(novelty[row]),
                "decision": decisions and decisions[row],
            }

    def rows(self) -> Iterator[RowPrediction]:
        return map(RowPrediction.model_validate, self.records())

    def table(self, schema: pa.Schema) -> pa.Table:
        warnings = [" ".join(self.warnings.get(row, ())) or None for row in range(len(self.ids))]
        probabilities, novelty = self.prediction.probabilities.T, self.prediction.novelty
        columns = [self.ids, self.labels, self.baselines, *probabilities, warnings]
        columns.append(pa.nulls(len(self.ids), pa.float64()) if novelty is None else novelty)
        if decisions := self.policy.decide(self.prediction):
            columns.append(decisions)
        return pa.table(columns, schema=schema)

    def _cheapest(self, probabilities: Floats) -> list[str]:
        return [
            self.classes[best] for best in cheapest(probabilities, self.policy.by_class).tolist()
        ]


@dataclass(frozen=True)
class Answer:
    version: LoadedVersion
    policy: Policy
    scored: Iterator[Scored]
    warnings: list[str]
    """About the request as a whole."""
    is_short: bool

    def written_as(self, kind: AnswerFormat) -> Iterator[bytes]:
        if kind == "json":
            return as_json(self.version, self.scored, self.warnings)
        classes = self.version.artifact.header.classes
        return _as_file(classes, self.policy, self.scored, self.warnings, kind)


def as_json(
    version: LoadedVersion, scored: Iterable[Scored], warnings: list[str]
) -> Iterator[bytes]:
    """A `Predictions`, with the rows written into its list as they are scored."""
    empty = Predictions(
        model=version.model, version=version.number, predictions=[], warnings=warnings
    )
    # Inside a string these quotes would be escaped, so this can only be the field.
    before, field, after = empty.model_dump_json().partition('"predictions":[')
    lead = before + field
    for part in scored:
        yield (lead + ",".join(row.model_dump_json() for row in part.rows())).encode()
        lead = ","
    yield after.encode()


def _as_file(
    classes: Sequence[str],
    policy: Policy,
    scored: Iterable[Scored],
    warnings: list[str],
    kind: FileFormat,
) -> Iterator[bytes]:
    """A file has no other place for `warnings` about the whole table than its first row."""
    schema = pa.schema(
        {
            **dict.fromkeys(("id", "label", "baseline"), pa.string()),
            **{f"probability_{name}": pa.float64() for name in classes},
            "warnings": pa.string(),
            "novelty": pa.float64(),
            **({"decision": pa.string()} if policy.bar else {}),
        }
    )

    def tables() -> Iterator[pa.Table]:
        for position, part in enumerate(scored):
            first = {} if position else {0: warnings + part.warnings.get(0, [])}
            yield replace(part, warnings=part.warnings | first).table(schema)

    return export(schema, tables(), kind)
