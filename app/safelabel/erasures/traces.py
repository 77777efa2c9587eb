"""What the rows that are to be erased can be recognised by, wherever they turn up."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.datasets import batch_keys, batch_values
from safelabel.datasets.snapshot import Snapshot, load_keys
from safelabel.datasets.tables import Annotation, Review
from safelabel.db.engine import Database
from safelabel.db.lookup import among
from safelabel.tabular.values import as_json_rows

BLANK = "[erased]"

_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)""")
_TELLING_START = 50
"""Of a quotation. Our messages may cut a longer one short."""
_SHORTEST_NAMED = 5
"""In free text, a shorter id is more likely a word or a count."""


@dataclass(frozen=True)
class Traces:
    ids: Collection[str]
    keys: pa.Table
    """From every batch that names one of them."""
    rows: list[dict[str, Any]]
    """Their values, replaced ones too."""
    classes: set[str]
    """Those that no other row has."""
    shared: set[str]
    """The names of columns and of the other classes, which tell nothing of any one row."""

    @classmethod
    def find(cls, db: Database, snapshot: Snapshot, ids: Collection[str]) -> Self:
        dataset_id, schema = snapshot.dataset_id, snapshot.table_schema
        keys = batch_keys.read(db, dataset_id, range(snapshot.last_position + 1), ids)
        values = batch_values.read(db, dataset_id, schema, keys["source"].drop_null().to_numpy())
        labels = {*keys["label"].drop_null().to_pylist(), *_labels_decided(db, dataset_id, ids)}
        own = labels - _labels_of_others(db, snapshot, ids)
        return cls(ids, keys, as_json_rows(values), own, {*schema.names, *schema.classes} - own)

    @cached_property
    def texts(self) -> set[str]:
        return {cell for row in self.rows for cell in row.values() if isinstance(cell, str)}

    def out_of_message(self, message: str) -> str:
        """For a sentence of ours, which puts whatever came from a table in quotes."""
        return _QUOTED.sub(
            lambda found: BLANK if found[0][:_TELLING_START] in self._quotations else found[0],
            message,
        )

    def out_of_note(self, note: str) -> str:
        """For a person's words about another row."""
        return self._mention.sub(BLANK, note) if self._mention else note

    @cached_property
    def _quotations(self) -> set[str]:
        secrets = {*self.ids, *self.classes, *(self.texts - self.shared)}
        return {repr(secret)[:_TELLING_START] for secret in secrets}

    @cached_property
    def _mention(self) -> re.Pattern[str] | None:
        named = "|".join(re.escape(each) for each in self.ids if len(each) >= _SHORTEST_NAMED)
        return re.compile(rf"(?<!\w)(?:{named})(?!\w)") if named else None


def _labels_decided(db: Database, dataset_id: int, ids: Collection[str]) -> Iterable[str]:
    with db.read() as session:
        for table in (Review, Annotation):
            query = select(table.label).where(table.dataset_id == dataset_id)
            for part in among(session, query, table.id, ids):
                yield from (label for (label,) in part if label)


def _labels_of_others(db: Database, snapshot: Snapshot, ids: Collection[str]) -> set[str]:
    keys = load_keys(db, snapshot, with_excluded=True)
    is_other = pc.invert(pc.is_in(keys.ids, pa.array(ids, pa.string())))
    labels = set(keys.labels.filter(is_other).unique().to_pylist())
    if keys.votes:
        labels |= set(keys.votes["label"].filter(is_other.take(keys.votes["row"])).to_pylist())
    return labels
