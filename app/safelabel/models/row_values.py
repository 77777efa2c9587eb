"""The cells of a version's rows, to show beside what it thinks of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select

from safelabel.datasets import batch_values
from safelabel.datasets.snapshot import Snapshot
from safelabel.db.engine import Database
from safelabel.models.service import require_published
from safelabel.models.tables import Version
from safelabel.tabular.values import as_json_rows

_LONGEST_TEXT = 300


class ShownRow(NamedTuple):
    values: dict[str, Any]
    text: str | None


def snapshot_of(db: Database, version: Version) -> Snapshot:
    with db.read() as session:
        stored = session.scalar(select(Version.snapshot).filter_by(id=version.id))
        require_published(session, version.id)
    return Snapshot.model_validate(stored)


def read(db: Database, snapshot: Snapshot, sources: Sequence[int]) -> list[ShownRow]:
    schema = snapshot.table_schema
    values = batch_values.read(db, snapshot.dataset_id, schema, np.array(sources, np.intp))
    return [ShownRow(row, _text(row, schema.text_columns)) for row in as_json_rows(values)]


def texts(db: Database, snapshot: Snapshot, sources: Sequence[int]) -> Sequence[str | None]:
    if not snapshot.table_schema.has_text:
        return [None] * len(sources)
    return [row.text for row in read(db, snapshot, sources)]


def _text(row: dict[str, Any], columns: list[str]) -> str | None:
    text = " · ".join(row[name] for name in columns if row[name])
    return text[: _LONGEST_TEXT - 1] + "…" if len(text) > _LONGEST_TEXT else text or None
