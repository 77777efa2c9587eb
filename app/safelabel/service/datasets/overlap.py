"""What a new batch has in common with its dataset: rows that it replaces or doubles, and values."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from sqlalchemy import select

from safelabel.errors import ConflictError, InvalidInputError
from safelabel.schemas.datasets import BatchOptions
from safelabel.service.datasets import batch_keys, batch_values
from safelabel.service.datasets.matching import ROWS_COMPARED, Pair, is_counter
from safelabel.service.datasets.review_effects import contradicted_by, load_effects
from safelabel.service.datasets.snapshot import Snapshot
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Batch
from safelabel.tables.batch import ParsedBatch
from safelabel.tables.inference import value_counts
from safelabel.tables.names import quote_some
from safelabel.tables.source import Source
from safelabel.tables.spellings import replaced_values
from safelabel.tables.values import as_json_rows

MOST_TINY = 10
"""A feed's batches of so few rows may truly repeat."""

_NEARLY_ALL = 0.9
_ROWS_OF_CONTEXT = 100
_HASHES_KEPT = 2**23
_ROWS_TO_SHOW_VALUES, _MOST_WARNINGS = 2_000, 10


@dataclass(frozen=True)
class Overlap:
    keys: pa.Table
    """The `id` and `label` to store. An id is null where the service is to assign one."""
    known: pa.Array
    """The ids whose rows are replaced."""
    opening: str | None
    """A hash of the first rows, by which the same table is known in any format."""
    warnings: list[str]

    @property
    def added(self) -> int:
        return len(self.keys) - len(self.known)


def check(
    db: Database,
    snapshot: Snapshot,
    source: Source,
    batch: ParsedBatch,
    options: BatchOptions,
    sha256: str,
) -> Overlap:
    """Refuses a batch that would lose or double rows, unless its options say how to go on."""
    incoming = _Incoming(db, snapshot, source, batch)
    ids, earlier = batch.ids.values, _earlier_keys(db, snapshot, batch.ids.values)
    stored = earlier.filter(earlier["source"].is_valid())
    is_known = pc.is_in(ids, stored["id"])
    if not batch.has_values:
        fault = "is not in the dataset, and a batch of only ids and labels cannot add rows"
        batch.ids.refuse(pc.invert(is_known), fault)
        if options.known_ids == "new":
            raise InvalidInputError("known_ids: a batch of only ids and labels cannot add rows.")
    elif options.known_ids == "new":
        ids = pc.if_else(is_known, None, ids)
    elif is_known.true_count and not options.known_ids and is_counter(ids):
        incoming.require_same_rows(np.flatnonzero(is_known), stored)
    opening = incoming.opening(sha256)
    if opening and ids.null_count and not options.repeat:
        incoming.require_no_repeat([opening, sha256])

    has_labels = batch.schema.label_column in source or batch.votes
    labels = batch.labels if has_labels else pa.repeat(batch_keys.NOT_GIVEN, len(ids))
    keys = pa.table({"id": ids, "label": labels})
    known = keys.filter(pc.is_in(ids, stored["id"]))
    warnings = _label_warnings(db, snapshot, known, earlier) if has_labels and known else []
    warnings += incoming.spelling_warnings()
    return Overlap(keys, known["id"].combine_chunks(), opening, warnings)


def is_outdated(db: Database, snapshot: Snapshot, last_position: int, overlap: Overlap) -> bool:
    """Whether a batch that has come since the snapshot brought rows that were counted as new."""
    since = range(snapshot.last_position + 1, last_position + 1)
    if not since:
        return False
    ids = overlap.keys["id"]
    if overlap.opening and ids.null_count:
        same = _latest_with(db, snapshot.dataset_id, [overlap.opening])
        if same and same.position in since:
            return True
    arrived = batch_keys.read(db, snapshot.dataset_id, since)["id"].combine_chunks()
    return bool(pc.and_not(pc.is_in(arrived, ids), pc.is_in(arrived, overlap.known)).true_count)


@dataclass(frozen=True)
class _Incoming:
    """A batch's values, of which a few are read again to be held against stored ones."""

    db: Database
    snapshot: Snapshot
    source: Source
    batch: ParsedBatch

    def require_same_rows(self, rows: NDArray[np.intp], stored: pa.Table) -> None:
        ids, latest_first = self.batch.ids.values.take(rows), stored[::-1]
        sources = latest_first["source"].take(pc.index_in(ids[:ROWS_COMPARED], latest_first["id"]))
        # Other rows show how much a column varies, which a few known ones cannot.
        shown = np.union1d(
            rows[:ROWS_COMPARED], np.arange(min(self.source.n_rows, _ROWS_OF_CONTEXT))
        )
        pairs = np.arange(len(sources)), shown.searchsorted(rows[:ROWS_COMPARED])
        if self._beside(sources.to_numpy(), shown).mostly_differ(*pairs):
            raise ConflictError(
                f"The ids count the rows, and {len(ids):,} of them, such as {ids[0].as_py()!r}, "
                "are in the dataset already with mostly different values. If these are other "
                "rows, send the batch with `known_ids=new`, which gives them ids of their own. "
                "To overwrite the earlier rows, use `known_ids=replace`."
            )

    def opening(self, sha256: str) -> str | None:
        if not self.batch.has_values or self.source.n_rows <= MOST_TINY:
            return None
        rows = as_json_rows(self.batch.values_at(self.source, np.arange(MOST_TINY + 1)))
        if all(row == rows[0] for row in rows):
            # Any two batches of a steady reading are alike, so only the very same file counts.
            return sha256
        filled = [[cell for cell in row.values() if cell is not None] for row in rows]
        return hashlib.sha256(json.dumps(filled).encode()).hexdigest()

    def require_no_repeat(self, openings: list[str]) -> None:
        if not (earlier := _latest_with(self.db, self.snapshot.dataset_id, openings)):
            return
        rows = np.arange(min(earlier.stored_rows, self.source.n_rows, ROWS_COMPARED))
        equal = self._beside(earlier.first_source + rows, rows).share_equal(rows, rows)
        if (equal == 1).mean() >= _NEARLY_ALL:
            raise ConflictError(
                f"The table has no new ids, and repeats the rows of batch {earlier.position} "
                f"({earlier.id}), which would be doubled. Send only the new rows, or delete that "
                "batch first. If they really did occur again, send it with `repeat=true`."
            )

    def spelling_warnings(self) -> list[str]:
        """For categories whose values have given way to others, as M and F to Male and Female."""
        snapshot, schema = self.snapshot, self.batch.schema
        both = set(snapshot.table_schema.features) & set(schema.features)
        names = [c.name for c in schema.columns if c in both and c.type == "category"]
        if not (names and self.batch.has_values and self.source.n_rows > MOST_TINY):
            return []
        earlier, _ = batch_values.read_first(
            self.db, snapshot.dataset_id, snapshot.last_position, schema
        )
        # Spread out, since either may be sorted by the column.
        earlier = earlier.select(names)[:: 1 + len(earlier) // _ROWS_TO_SHOW_VALUES]
        rows = np.arange(len(next(iter(self.source)).rows))
        now = self.batch.values_at(self.source, rows[:: 1 + len(rows) // _ROWS_TO_SHOW_VALUES])
        return [
            f"Column {name!r} had {quote_some(found[0], 3)}, and this batch has "
            f"{quote_some(found[1], 3)} instead. If they mean the same, delete the batch and send "
            "it in the earlier spelling, since a model takes them for different values."
            for name in names
            if (
                found := replaced_values(
                    *(value_counts(t[name].drop_null()) for t in (earlier, now))
                )
            )
        ][:_MOST_WARNINGS]

    def _beside(self, sources: NDArray[np.intp], rows: NDArray[np.intp]) -> Pair:
        schema = self.batch.schema
        stored = batch_values.read(self.db, self.snapshot.dataset_id, schema, sources)
        return Pair(stored, self.batch.values_at(self.source, rows), schema.columns)


def _latest_with(db: Database, dataset_id: int, openings: list[str]) -> Batch | None:
    same = select(Batch).where(Batch.dataset_id == dataset_id, Batch.opening.in_(openings))
    with db.read() as session:
        return max(session.scalars(same), key=lambda batch: batch.position, default=None)


def _label_warnings(
    db: Database, snapshot: Snapshot, keys: pa.Table, earlier: pa.Table
) -> list[str]:
    """`keys` are the batch's for known rows."""
    only = keys["id"].to_pylist() if len(keys) <= batch_keys.MOST_INDEXED else None
    effects = load_effects(db, snapshot.dataset_id, snapshot.last_review, only)
    earlier, warnings = batch_keys.with_label_given(earlier), []
    overruled, upheld = contradicted_by(effects, earlier, keys, snapshot.overruling_through)
    if overruled:
        warnings.append(
            f"This batch overrules the reviewed labels of {quote_some(overruled)}. To keep them, "
            "delete the batch, and send it with those labels corrected or empty."
        )
    if upheld:
        warnings.append(
            f"The reviews of {quote_some(upheld)} stand, since this batch has only the labels that "
            "they corrected. Undo a review to go back."
        )
    reviewed = [row for row, effect in effects.items() if effect.label]
    if changes := _changes(keys, earlier, reviewed):
        warnings.append(
            f"{' and '.join(changes)}, since a row with a known id replaces the earlier one. "
            "Deleting this batch undoes that."
        )
    return warnings


def _changes(keys: pa.Table, earlier: pa.Table, reviewed: Collection[str]) -> list[str]:
    keys = keys.filter(pc.invert(pc.is_in(keys["id"], pa.array(reviewed, pa.string()))))
    latest_first = earlier[::-1]
    before = latest_first["label"].take(pc.index_in(keys["id"], latest_first["id"]))
    counts = {
        "cleared": pc.sum(pc.and_(before.is_valid(), keys["label"].is_null())).as_py(),
        "changed": pc.sum(pc.not_equal(before, keys["label"])).as_py(),
    }
    return [
        f"{count:,} {'label was' if count == 1 else 'labels were'} {what}"
        for what, count in counts.items()
        if count
    ]


def _earlier_keys(db: Database, snapshot: Snapshot, ids: pa.Array) -> pa.Table:
    """Those with these ids at least, in the order in which they came."""
    dataset_id, positions = snapshot.dataset_id, range(snapshot.last_position + 1)
    if ids.null_count or not snapshot.stored_rows:
        return batch_keys.SCHEMA.empty_table()
    if len(ids) > batch_keys.MOST_INDEXED:
        return batch_keys.read(db, dataset_id, positions)
    only = ids.to_pylist()
    hashes = _hashes(only)
    for batch in batch_keys.large_batches(db, dataset_id, positions):
        held = _held_hashes(db, batch)
        if (held.take(held.searchsorted(hashes), mode="clip") == hashes).any():
            return batch_keys.read(db, dataset_id, positions, only)
    return batch_keys.read_small(db, dataset_id, positions, only)


@cached(LRUCache(_HASHES_KEPT, len), key=lambda _, batch: batch.keys_blob, lock=Lock())
def _held_hashes(db: Database, batch: Batch) -> NDArray[np.int64]:
    """Kept, so that a feed of new rows need not open a large batch each time."""
    pieces = batch_keys.large_pieces(db, batch)
    return np.sort(np.concatenate([_hashes(keys["id"].to_pylist()) for keys in pieces]))


def _hashes(ids: list[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), np.int64, len(ids))
