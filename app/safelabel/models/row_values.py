"""The cells of a version's rows, to show beside what it thinks of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from safelabel.datasets.snapshot import Snapshot, load_at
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
    rows, columns = as_json_rows(load_at(db, snapshot, sources)), snapshot.table_schema.text_columns
    return [ShownRow(row, _text(row, columns)) for row in rows]


def texts(db: Database, snapshot: Snapshot, sources: Sequence[int]) -> Sequence[str | None]:
    if not snapshot.table_schema.has_text:
        return [None] * len(sources)
    return [row.text for row in read(db, snapshot, sources)]


def _text(row: dict[str, Any], columns: list[str]) -> str | None:
    text = " · ".join(row[name] for name in columns if row[name])
    return text[: _LONGEST_TEXT - 1] + "…" if len(text) > _LONGEST_TEXT else text or None
