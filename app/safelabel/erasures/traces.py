"""What the rows that are to be erased can be recognised by, wherever they turn up."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.datasets import batch_keys, batch_values
from safelabel.datasets.snapshot import Mark, Snapshot
from safelabel.datasets.tables import Annotation, Batch, Review
from safelabel.db.engine import Database
from safelabel.tabular.label_spellings import unwrapped, without_stop
from safelabel.tabular.spelling import level_key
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
    roles: Collection[str] = ()
    """The group and time columns, which a request for a prediction may leave out."""
    _by_columns: dict[tuple[str, ...], set[str]] = field(default_factory=dict)

    @classmethod
    def find(cls, db: Database, snapshot: Snapshot, ids: Collection[str]) -> Self:
        dataset_id, schema = snapshot.dataset_id, snapshot.table_schema
        keys = batch_keys.read(db, dataset_id, range(snapshot.last_position + 1), ids)
        values = batch_values.read(db, dataset_id, schema, keys["source"].drop_null().to_numpy())
        own = set(schema.classes) - classes_in_use(db, snapshot, but_for=ids)
        shared = {*schema.names, *schema.classes} - own
        roles = {column.name for column in set(schema.columns) - set(schema.features)}
        return cls(ids, keys, as_json_rows(values), own, shared, roles)

    @classmethod
    def of_classes(cls, classes: set[str]) -> Self:
        return cls((), batch_keys.SCHEMA.empty_table(), [], classes, set())

    @cached_property
    def texts(self) -> set[str]:
        return {cell for row in self.rows for cell in row.values() if isinstance(cell, str)}

    def has_values(self, cells: dict[str, Any]) -> bool:
        """Whether one of the rows has all of these."""
        names = tuple(name for name in cells if name not in self.roles)
        if names not in self._by_columns:
            self._by_columns[names] = {json.dumps(list(map(row.get, names))) for row in self.rows}
        return bool(names) and json.dumps([cells[n] for n in names]) in self._by_columns[names]

    def out_of_message(self, message: str) -> str:
        """For a sentence of ours, which puts whatever came from a table in quotes."""
        if self._names_a_class(message):
            # It may have the class in other spellings too, or outside quotes.
            return BLANK
        return _QUOTED.sub(
            lambda found: BLANK if found[0][:_TELLING_START] in self._quotations else found[0],
            message,
        )

    def out_of_note(self, note: str) -> str:
        """For a person's words about another row."""
        return self._mention.sub(BLANK, note) if self._mention else note

    def _names_a_class(self, message: str) -> bool:
        quoted = (found[1:-1] for found in _QUOTED.findall(message))
        return any(_class_key(each) in self._class_keys for each in quoted)

    @cached_property
    def _class_keys(self) -> set[str]:
        return {_class_key(repr(name)[1:-1]) for name in self.classes}

    @cached_property
    def _quotations(self) -> set[str]:
        secrets = {*self.ids, *(self.texts - self.shared)}
        return {repr(secret)[:_TELLING_START] for secret in secrets}

    @cached_property
    def _mention(self) -> re.Pattern[str] | None:
        named = "|".join(re.escape(each) for each in self.ids if len(each) >= _SHORTEST_NAMED)
        return re.compile(rf"(?<!\w)(?:{named})(?!\w)") if named else None


def without_quotations(message: str) -> str:
    return _QUOTED.sub(BLANK, message)


def classes_in_use(
    db: Database,
    snapshot: Snapshot,
    *,
    but_for: Collection[str] = (),
    without: Batch | None = None,
    since: Mark = Mark(0, 0, 0),  # noqa: B008
) -> set[str]:
    """Those that any batch, review or vote names, `but_for` some rows or `without` a batch."""
    dataset_id, left_out = snapshot.dataset_id, pa.array(but_for, pa.string())
    used, positions = set(), range(since.position + 1, snapshot.last_position + 1)
    for keys in batch_keys.pieces(db, dataset_id, positions):
        is_own = pc.equal(keys["position"], without.position if without else 0)
        is_gone = pc.or_(is_own, pc.is_in(keys["id"], left_out))
        used.update(keys["label"].filter(pc.invert(is_gone)).unique().to_pylist())
    reviews = select(Review.id, Review.label).filter_by(dataset_id=dataset_id)
    votes = select(Annotation.id, Annotation.label).filter_by(dataset_id=dataset_id)
    if without and without.first_vote:
        votes = votes.where(~Annotation.number.between(without.first_vote, without.last_vote))
    with db.read() as session:
        for query in (
            reviews.where(Review.number > since.review),
            votes.where(Annotation.number > since.annotation),
        ):
            used.update(label for row, label in session.execute(query) if row not in but_for)
    return used


def _class_key(quoted: str) -> str:
    return without_stop(level_key(unwrapped(quoted)))[:_TELLING_START]
