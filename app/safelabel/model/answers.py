"""What a model says of some rows: labels and decisions, as JSON, CSV or Parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from safelabel.arrays import Floats
from safelabel.learning.method import Prediction
from safelabel.learning.tasks.task import Task
from safelabel.model.inputs import RowSlice
from safelabel.model.policy import Policy
from safelabel.schemas.common import AnswerFormat
from safelabel.schemas.predictions import Predictions, RowPrediction
from safelabel.tables.export import export


@dataclass(frozen=True)
class Scored:
    task: Task
    sliced: RowSlice
    prediction: Prediction
    warnings: dict[int, list[str]]
    policy: Policy

    @property
    def ids(self) -> list[str | None]:
        return self.sliced.ids

    @cached_property
    def labels(self) -> list[str]:
        return self._answers(self.prediction.probabilities)

    @cached_property
    def baselines(self) -> list[str]:
        return self._answers(self.prediction.baseline)

    def records(self) -> Iterator[dict[str, Any]]:
        """One at a time: holding many at once would keep the garbage collector busy."""
        novelty, decisions = self.prediction.novelty, self.policy.decide(self.prediction)
        for row, probabilities in enumerate(self.prediction.probabilities):
            yield {
                "id": self.ids[row],
                "label": self.labels[row],
                "probabilities": dict(zip(self.task.classes, probabilities.tolist(), strict=True)),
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

    def _answers(self, probabilities: Floats) -> list[str]:
        best = self.task.answer(probabilities, self.policy.rule.costs)
        return list(self.task.decode(best).to_pylist())


@dataclass(frozen=True)
class Answer:
    """It can be read once."""

    model: str
    version: int
    classes: Sequence[str]
    policy: Policy
    scored: Iterator[Scored]
    warnings: list[str]
    """About the request as a whole."""

    def written_as(self, kind: AnswerFormat) -> Iterator[bytes]:
        return self._as_json() if kind == "json" else export(self._schema, self.tables(), kind)

    def tables(self) -> Iterator[pa.Table]:
        """A table has no other place for `warnings` about the whole than its first row."""
        for position, part in enumerate(self.scored):
            first = {} if position else {0: self.warnings + part.warnings.get(0, [])}
            yield replace(part, warnings=part.warnings | first).table(self._schema)

    def _as_json(self) -> Iterator[bytes]:
        """A `Predictions`, with the rows written into its list as they are scored."""
        empty = Predictions(
            model=self.model,
            version=self.version,
            predictions=[],
            warnings=self.warnings,
            accepted_wrongly=self.policy.accepted_wrongly,
        )
        lead, end = around(empty, "predictions")
        for part in self.scored:
            yield lead + ",".join(row.model_dump_json() for row in part.rows()).encode()
            lead = b","
        yield end

    @cached_property
    def _schema(self) -> pa.Schema:
        return pa.schema(
            {
                **dict.fromkeys(("id", "label", "baseline"), pa.string()),
                **{f"probability_{name}": pa.float64() for name in self.classes},
                "warnings": pa.string(),
                "novelty": pa.float64(),
                **({"decision": pa.string()} if self.policy.threshold else {}),
            }
        )


def around(answer: BaseModel, empty_list: str) -> tuple[bytes, bytes]:
    """An answer's JSON up to the inside of one of its lists, and from there on."""
    # Inside a string these quotes would be escaped, so this can only be the field.
    before, field, after = answer.model_dump_json().partition(f'"{empty_list}":[')
    return (before + field).encode(), after.encode()
