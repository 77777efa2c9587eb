"""What the client's calls are built on: the connection, versions by name, and tables as frames."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from safelabel import frames, home
from safelabel.client.connection import Connection, path
from safelabel.frames import DataFrame
from safelabel.schemas.common import format_of
from safelabel.schemas.models import Resolved
from safelabel.schemas.predictions import Reading

DEFAULT_URL = "http://127.0.0.1:8000"

Version = int | str
"""A number, an alias or `latest`."""


class LabeledReading(Reading, total=False):
    unlabeled: str | int
    exact_labels: bool


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        frames: frames.Library | None = None,
        retries: int = 6,
        progress: bool = True,
    ) -> None:
        self._service = Connection(
            url or os.environ.get("SAFELABEL_URL") or default_url(),
            api_key or os.environ.get("SAFELABEL_API_KEY"),
            retries,
            progress,
        )
        self._library = frames

    def close(self) -> None:
        self._service.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def resolve(self, model: str, version: Version | None = None) -> int:
        """The number that a version stands for now.

        With none named it is `production`, or else the latest. That is also the version with which
        `predict`, `explain`, `coverage`, `drift` and `save_model` answer.
        """
        route = path("models", model, "resolve")
        return self._service.get(Resolved, route, version=version).version

    def _served(self, model: str, version: Version | None, step: str) -> str:
        return version_path(model, self.resolve(model) if version is None else version, step)

    def _table(self, route: str, **query: Any) -> DataFrame:
        data = self._service.read("GET", route, params=query | {"format": "parquet"})
        return frames.from_parquet(data, self._library)

    def _save_table(self, file: str | Path, route: str, **query: Any) -> Path:
        query["format"] = format_of(file, "csv", "parquet")
        return self._service.save(file, "GET", route, params=query)

    def _listing(self, kind: type[BaseModel], route: str, **query: Any) -> DataFrame:
        records = [item.model_dump() for item in self._service.items(kind, route, **query)]
        return frames.from_records(records, list(kind.model_fields), self._library)


def default_url() -> str:
    """Where this home's `serve` listens. Among several the usual address goes first."""
    running = home.addresses(home.from_environment())
    return min(running, key=lambda url: url != DEFAULT_URL, default=DEFAULT_URL)


def version_path(model: str, version: Version, *steps: object) -> str:
    return path("models", model, "versions", version, *steps)
