"""The client's calls for models in service: versions, aliases, predictions and their log."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

from safelabel import frames
from safelabel.client.base import BaseClient, Version, version_path
from safelabel.client.connection import given, path
from safelabel.frames import DataFrame, Rows, refuse_overwriting
from safelabel.schemas.common import format_of
from safelabel.schemas.models import ModelAnswer, MoveAnswer, VersionAnswer
from safelabel.schemas.predictions import (
    AddedFromLog,
    Coverage,
    Decision,
    Drift,
    LoggedAnswer,
    Predicting,
    Predictions,
    as_query,
)


class LogSearch(TypedDict, total=False):
    request_id: str
    version: int
    id: str
    caller: str
    label: str
    decision: Decision
    min_novelty: float
    since: datetime | str
    until: datetime | str


class Models(BaseClient):
    def predict(
        self, model: str, rows: Rows, version: Version | None = None, **options: Unpack[Predicting]
    ) -> DataFrame:
        """A row for each: its answer, the baseline's, any probabilities, warnings and novelty.

        With no version named, `production` answers, or else the latest.
        """
        answer = self._service.read(**self._prediction(model, version, rows, options, "parquet"))
        return frames.from_parquet(answer, self._library, rows)

    def predictions(
        self, model: str, rows: Rows, version: Version | None = None, **options: Unpack[Predicting]
    ) -> Predictions:
        """As `predict`, without a DataFrame, and with the number of the version that answered."""
        return self._service.ask(
            Predictions, **self._prediction(model, version, rows, options, "json")
        )

    def save_predictions(
        self,
        model: str,
        rows: Rows,
        file: str | Path,
        version: Version | None = None,
        **options: Unpack[Predicting],
    ) -> Path:
        """As `predict`, in a .csv, .parquet or .json file."""
        kind = format_of(file, "csv", "parquet", "json")
        refuse_overwriting(file, rows)
        return self._service.save(file, **self._prediction(model, version, rows, options, kind))

    def coverage(
        self,
        model: str,
        version: Version | None = None,
        *,
        precision: float | None = None,
        cost: Mapping[Any, float] | None = None,
        min_recall: Mapping[Any, float] | None = None,
    ) -> Coverage:
        """The share of rows that each precision would accept."""
        route = self._served(model, version, "coverage")
        query = as_query({"precision": precision, "cost": cost, "min_recall": min_recall})
        return self._service.get(Coverage, route, **query)

    def save_model(self, model: str, file: str | Path, version: Version | None = None) -> Path:
        """A file with which `safelabel.load` predicts, without the service."""
        return self._service.save(file, "GET", self._served(model, version, "file"))

    def models(self, *, dataset: str | None = None) -> list[ModelAnswer]:
        return self._service.items(ModelAnswer, path("models"), dataset=dataset)

    def model(self, name: str) -> ModelAnswer:
        return self._service.get(ModelAnswer, path("models", name))

    def delete_model(self, name: str) -> None:
        self._service.read("DELETE", path("models", name))

    def versions(self, model: str) -> list[VersionAnswer]:
        """Newest first."""
        return self._service.items(VersionAnswer, path("models", model, "versions"))

    def version(self, model: str, version: Version = "latest") -> VersionAnswer:
        return self._service.get(VersionAnswer, version_path(model, version))

    def delete_version(self, model: str, version: Version) -> None:
        self._service.read("DELETE", version_path(model, version))

    def set_alias(
        self,
        model: str,
        alias: str,
        version: Version = "latest",
        *,
        reason: str | None = None,
        if_better_on: str | None = None,
    ) -> MoveAnswer:
        body = given(version=version, reason=reason, if_better_on=if_better_on)
        return self._service.ask(
            MoveAnswer, "PUT", path("models", model, "aliases", alias), json=body
        )

    def remove_alias(self, model: str, alias: str, *, reason: str | None = None) -> None:
        self._service.read(
            "DELETE", path("models", model, "aliases", alias), params=given(reason=reason)
        )

    def alias_history(self, model: str, alias: str | None = None) -> list[MoveAnswer]:
        """Newest first."""
        return self._service.items(MoveAnswer, path("models", model, "alias-history"), alias=alias)

    def set_log(
        self, model: str, on: bool | None = True, *, days: int | None = None
    ) -> ModelAnswer:
        """Start or stop logging its predictions, or set how long they are kept."""
        body = given(log_predictions=on, log_days=days)
        return self._service.ask(
            ModelAnswer, "PATCH", path("models", model), json=body, repeatable=True
        )

    def log(self, model: str, **search: Unpack[LogSearch]) -> DataFrame:
        """The logged predictions, newest first."""
        return self._table(path("models", model, "predictions"), **search)

    def log_entries(
        self, model: str, limit: int | None = None, **search: Unpack[LogSearch]
    ) -> list[LoggedAnswer]:
        """As `log`, without a DataFrame."""
        return self._service.items(
            LoggedAnswer, path("models", model, "predictions"), limit, **search
        )

    def save_log(self, model: str, file: str | Path, **search: Unpack[LogSearch]) -> Path:
        """As `log`, in a .csv or .parquet file."""
        return self._save_table(file, path("models", model, "predictions"), **search)

    def add_logged_rows(
        self, model: str, dataset: str, **search: Unpack[LogSearch]
    ) -> AddedFromLog:
        """Add the log's rows to a dataset, unlabeled."""
        route, body = path("datasets", dataset, "logged-rows"), {"model": model, **search}
        return self._service.ask(AddedFromLog, "POST", route, json=body)

    def drift(self, model: str, version: Version | None = None) -> Drift:
        return self._service.get(Drift, self._served(model, version, "drift"))

    def _prediction(
        self, model: str, version: Version | None, rows: Rows, options: Predicting, kind: str
    ) -> dict[str, Any]:
        query = as_query(options) | {"format": kind}
        route = self._served(model, version, "predict")
        return {"verb": "POST", "path": route, "rows": rows, "params": query, "repeatable": True}
