"""The client's calls for the evidence behind a version."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from safelabel.client.base import BaseClient, LabeledReading, Version, version_path
from safelabel.client.connection import given
from safelabel.errors import warn
from safelabel.frames import DataFrame, Rows
from safelabel.schemas.audit import (
    ColumnImportance,
    Curves,
    Evaluation,
    Evidence,
    Explanations,
    Finding,
    Intervals,
    RowMap,
    Suggestion,
    VersionDiff,
)
from safelabel.schemas.common import Page
from safelabel.schemas.models import (
    AnnotatorAnswer,
    Order,
    SampleAnswer,
    ScoredPairAnswer,
    SourceAnswer,
    WeightHistogram,
)
from safelabel.schemas.predictions import Reading
from safelabel.schemas.reviews import Discovery, SpotCheckAnswer, StoredReviews


class SampleSearch(TypedDict, total=False):
    id: list[str]
    labeled: bool | None
    weak: bool | None
    flagged: bool | None
    min_risk: float | None
    label: str | None
    predicted: str | None
    search: str | None
    """A piece of the id, label, prediction or text, in any case."""
    sort: Order | None


class Audit(BaseClient):
    def samples(
        self, model: str, version: Version = "latest", **wanted: Unpack[SampleSearch]
    ) -> DataFrame:
        """Every training row's weight and risk: labeled rows first, and the riskiest first."""
        return self._table(version_path(model, version, "samples"), **wanted)

    def riskiest(
        self,
        model: str,
        version: Version = "latest",
        *,
        limit: int = 10,
        by_gain: bool = False,
        weak: bool = False,
    ) -> list[SampleAnswer]:
        """The riskiest labels or `weak` labels, or those whose review would help the model most."""
        route = version_path(model, version, "samples")
        wanted = {"labeled": not weak, "weak": weak or None, "sort": "-gain" if by_gain else None}
        return self._service.items(SampleAnswer, route, limit, **wanted)

    def save_samples(self, model: str, file: str | Path, version: Version = "latest") -> Path:
        """As `samples`, in a .csv or .parquet file."""
        return self._save_table(file, version_path(model, version, "samples"))

    def weights(self, model: str, version: Version = "latest") -> WeightHistogram:
        return self._service.get(WeightHistogram, version_path(model, version, "weights"))

    def evidence(self, model: str, row_id: str | int, version: Version = "latest") -> Evidence:
        """For and against one training row's label."""
        return self._service.get(Evidence, version_path(model, version, "samples", row_id))

    def explain(
        self, model: str, rows: Rows, version: Version | None = None, **reading: Unpack[Reading]
    ) -> Explanations:
        """Predict a few rows, each with the labels that moved it most."""
        route = self._served(model, version, "explain")
        return self._service.query(Explanations, route, rows, **reading)

    def evaluate(
        self, model: str, rows: Rows, version: Version = "latest", **reading: Unpack[LabeledReading]
    ) -> Evaluation:
        """Score the version and its baseline on labeled test rows."""
        route = version_path(model, version, "evaluate")
        scores = self._service.query(Evaluation, route, rows, **reading)
        warn(scores.warnings)
        return scores

    def compare(
        self, model: str, base: Version, version: Version = "latest", *, limit: int | None = None
    ) -> VersionDiff:
        """What changed since the `base` version."""
        route = version_path(model, version, "comparison")
        return self._service.get(VersionDiff, route, base=base, limit=limit)

    def label_next(
        self, model: str, version: Version = "latest", *, limit: int = 20
    ) -> list[Suggestion]:
        """The unlabeled rows whose labels would help most."""
        route = version_path(model, version, "label-next")
        return self._service.get(Page[Suggestion], route, limit=limit).items

    def findings(self, model: str, version: Version = "latest") -> list[Finding]:
        """What is wrong with the dataset as the version saw it, and what to do about it."""
        route = version_path(model, version, "findings")
        return self._service.items(Finding, route, None)

    def curves(self, model: str, version: Version = "latest") -> Curves:
        """For each class, held-out precision and recall at each threshold."""
        return self._service.get(Curves, version_path(model, version, "curves"))

    def intervals(self, model: str, version: Version = "latest") -> Intervals:
        """For numbers: labels beside the value and interval that they got when held out."""
        return self._service.get(Intervals, version_path(model, version, "intervals"))

    def importance(
        self, model: str, version: Version = "latest", *, limit: int | None = None
    ) -> list[ColumnImportance]:
        """How much the version relies on each column, the most important first."""
        route = version_path(model, version, "importance")
        return self._service.items(ColumnImportance, route, limit)

    def map(self, model: str, version: Version = "latest") -> RowMap:
        return self._service.get(RowMap, version_path(model, version, "map"))

    def annotators(
        self, model: str, version: Version = "latest", *, limit: int | None = None
    ) -> list[AnnotatorAnswer]:
        return self._service.items(
            AnnotatorAnswer, version_path(model, version, "annotators"), limit
        )

    def sources(self, model: str, version: Version = "latest") -> list[SourceAnswer]:
        """Each weak source's coverage, accuracy and weight."""
        return self._service.items(SourceAnswer, version_path(model, version, "sources"))

    def pairs(
        self, model: str, version: Version = "latest", *, limit: int | None = None
    ) -> list[ScoredPairAnswer]:
        """Each pair's weight and risk, the riskiest first."""
        return self._service.items(
            ScoredPairAnswer, version_path(model, version, "pairs"), limit=limit
        )

    def spot_check(
        self, model: str, version: Version = "latest", *, draw: int | None = None
    ) -> SpotCheckAnswer:
        """How far it has come. `draw` first picks labels at random, until there are so many."""
        route = version_path(model, version, "spot-check")
        if draw is None:
            return self._service.get(SpotCheckAnswer, route)
        return self._service.ask(
            SpotCheckAnswer, "POST", route, json={"size": draw}, repeatable=True
        )

    def discoveries(
        self, model: str, version: Version = "latest", *, limit: int | None = None
    ) -> list[Discovery]:
        """Groups of unlabeled rows that no class explains."""
        return self._service.items(Discovery, version_path(model, version, "discoveries"), limit)

    def name_discovery(
        self,
        model: str,
        number: int,
        label: str | float,
        version: Version = "latest",
        *,
        skip: Sequence[str] | None = None,
        note: str | None = None,
        reviewer: str | None = None,
    ) -> StoredReviews:
        """Give all rows of a discovery one label."""
        route = version_path(model, version, "discoveries", number, "review")
        body = given(label=label, skip=skip, note=note, reviewer=reviewer)
        stored = self._service.ask(StoredReviews, "POST", route, json=body)
        warn(stored.warnings)
        return stored

    def save_report(self, model: str, file: str | Path, version: Version = "latest") -> Path:
        """The audit report, as one HTML file."""
        return self._service.save(file, "GET", version_path(model, version, "report"))
