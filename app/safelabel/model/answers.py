"""How a request wants probabilities turned into labels and decisions.

Scored rows as JSON, CSV or Parquet.

What each precision would accept, and what costs do to each class.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from safelabel.errors import InvalidInputError
from safelabel.learning.contract import Prediction
from safelabel.learning.evaluation.decisions import Bar, Costs, TrackRecord, cheapest
from safelabel.learning.numerics.arrays import Floats
from safelabel.schemas.common import AnswerFormat
from safelabel.schemas.predictions import (
    ClassRates,
    Coverage,
    CoverageLevel,
    Deciding,
    Decision,
    Predictions,
    RowPrediction,
)
from safelabel.service.models.cache import LoadedVersion
from safelabel.service.models.versions import lacks
from safelabel.tables.export import FileFormat, export
from safelabel.tables.labels import class_named
from safelabel.tables.spelling import quote_some

_LARGEST_COST = 1e9

_PRECISIONS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)


@dataclass(frozen=True)
class Policy:
    precision: float | None = None
    costs: dict[str, float] = field(default_factory=dict)
    """Of the classes that were named."""
    by_class: Costs = None
    bar: Bar | None = None

    @classmethod
    def of(cls, version: LoadedVersion, asked: Deciding) -> Self:
        classes = version.artifact.header.classes
        costs = dict(_cost(each, list(classes)) for each in asked.cost)
        by_class = tuple(costs.get(name, 1.0) for name in classes) if costs else None
        bar = track_record(version).bar(asked.precision, by_class) if asked.precision else None
        return cls(asked.precision, costs, by_class, bar)

    def decide(self, prediction: Prediction) -> list[Decision] | None:
        if not self.bar:
            return None
        accepted = self.bar.accepts(prediction, self.by_class).tolist()
        return ["accept" if each else "refer" for each in accepted]

    @property
    def warnings(self) -> list[str]:
        if not self.bar or self.bar.probability is not None:
            return []
        remedy = (
            f"About {self.bar.labels_needed:,} more labels, picked at random, would help."
            if self.bar.labels_needed
            else "Even on its surest rows the model is too often wrong, or the labels are. Review "
            "the flagged labels, label any new classes, or ask for less."
        )
        return [
            f"Every row is referred: the held-out labels do not support a precision of "
            f"{self.precision}. {remedy}"
        ]


def track_record(version: LoadedVersion) -> TrackRecord:
    if not (record := version.artifact.track_record):
        raise lacks(version.model, version.number, "accept or refer")
    return record


def _cost(text: str, classes: list[str]) -> tuple[str, float]:
    name, colon, number = text.rpartition(":")
    try:
        cost = float(number)
    except ValueError:
        cost = 0
    if not (colon and 1 / _LARGEST_COST <= cost <= _LARGEST_COST):
        raise InvalidInputError(
            f"cost: {text!r:.300} must be a class, a colon and a number from 1e-9 to 1e9, as in "
            "fraud:10."
        )
    if (known := class_named(name, classes)) not in classes:
        raise InvalidInputError(
            f"cost: there is no class {name!r:.300}, only {quote_some(classes)}."
        )
    return known, cost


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


def coverage(version: LoadedVersion, asked: Deciding) -> Coverage:
    record, costs = track_record(version), Policy.of(version, asked).by_class
    precisions = [asked.precision] if asked.precision else _PRECISIONS
    bars = {precision: record.bar(precision, costs) for precision in precisions}
    counts = zip(version.artifact.header.classes, *record.confusion(costs), strict=True)
    return Coverage(
        labels=len(record.labels),
        items=[
            CoverageLevel(
                precision=precision,
                share=bar.share,
                interval=bar.interval,
                min_probability=bar.probability,
                labels_needed=bar.labels_needed,
            )
            for precision, bar in bars.items()
        ],
        per_class={
            name: ClassRates(
                labels=labels,
                precision=right / given if given else None,
                recall=right / labels if labels else None,
            )
            for name, labels, given, right in counts
        },
    )
