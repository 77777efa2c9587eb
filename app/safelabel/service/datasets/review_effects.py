"""What a dataset's reviews come to, row by row."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, distinct, exists, func, select
from sqlalchemy.orm import Session, aliased

from safelabel.service.db.engine import Database
from safelabel.service.db.queries import among
from safelabel.service.db.tables import Review


@dataclass(frozen=True)
class Effect:
    label: str | None = None
    """The one that a reviewer last gave or confirmed."""
    after_position: int = 0
    """The last batch before that. A later one overrules it with a label that is new to the row."""
    had: frozenset[str | None] = frozenset()
    """The labels that the row had before and after each of its reviews."""
    confirmed: bool = False
    """False for a label that a whole group was given."""
    excluded: bool = False


def stands(last_review: int | None = None) -> ColumnElement[bool]:
    """That a review is no undo and has not been undone, by now or up to that review."""
    undo = aliased(Review)
    undone = exists().where(undo.dataset_id == Review.dataset_id, undo.undoes == Review.number)
    if last_review is not None:
        # Without the sum, SQLite would search this range of numbers and not the index of undos.
        undone = undone.where(undo.number + 0 <= last_review)
    return Review.undoes.is_(None) & ~undone


def count_decided_since(session: Session, dataset_id: int | None, last_review: int) -> int:
    """Of rows. A review that was both made and undone since has changed nothing."""
    since = (Review.dataset_id == dataset_id) & (Review.number > last_review)
    matters = stands() | (Review.undoes <= last_review)
    return session.scalar(select(func.count(distinct(Review.id))).where(since, matters)) or 0


def load_effects(
    db: Database,
    dataset_id: int,
    last_review: int,
    only: Collection[str] | None = None,
    without: Collection[int] = (),
) -> dict[str, Effect]:
    """As if the reviews with the numbers in `without` were undone too."""
    if not last_review:
        return {}
    columns = ("number", "id", "action", "label", "previous_label", "after_position", "undoes")
    query = select(*(getattr(Review, name) for name in columns))
    with db.read() as session:
        parts = among(session, query.filter_by(dataset_id=dataset_id), Review.id, only)
        reviews = [review for part in parts for review in part if review.number <= last_review]
    undone = {*without, *(review.undoes for review in reviews)}
    effects: dict[str, Effect] = {}
    for review in sorted(reviews, key=lambda review: review.number):
        if review.undoes or review.number in undone:
            continue
        before = effects.get(review.id, Effect())
        if review.action == "exclude":
            effects[review.id] = replace(before, excluded=True)
        else:
            had = before.had | {review.previous_label, review.label}
            is_confirmed = review.action != "name"
            effects[review.id] = Effect(review.label, review.after_position, had, is_confirmed)
    return effects


def contradicted_by(
    effects: dict[str, Effect], earlier: pa.Table, new: pa.Table, overruling_through: int
) -> tuple[list[str], list[str]]:
    """The reviewed rows to which a batch's `new` keys give another label: those whose review is
    then overruled, and those whose review stands.
    """
    new = new.append_column("position", pa.repeat(2**32, len(new)))
    history = pa.concat_tables([earlier.select(new.column_names), new])
    overruled = _overruled(effects, history, overruling_through)
    reviewed = {row: effect.label for row, effect in effects.items() if effect.label}
    rows = [row for row, label, _ in _keys_of(reviewed, new) if label not in (None, reviewed[row])]
    return [row for row in rows if row in overruled], [row for row in rows if row not in overruled]


def apply_effects(
    effects: dict[str, Effect],
    ids: pa.Array,
    labels: pa.Array,
    keys: pa.Table,
    overruling_through: int,
) -> tuple[pa.Array, NDArray[np.bool_], NDArray[np.bool_]]:
    """From the batches' latest `labels` and all their `keys`: the labels, the confirmed, and the
    excluded.
    """
    overruled = _overruled(effects, keys, overruling_through)
    confirmed, excluded = np.zeros((2, len(ids)), dtype=bool)
    reviewed = pc.is_in(ids, pa.array(list(effects), pa.string()))
    settled = []
    for row in np.flatnonzero(reviewed):
        row_id, label = ids[row].as_py(), labels[row].as_py()
        effect = effects[row_id]
        if effect.label and (label is None or row_id not in overruled):
            label = effect.label
        confirmed[row], excluded[row] = effect.confirmed and label == effect.label, effect.excluded
        settled.append(label)
    return (
        pc.replace_with_mask(labels, reviewed, pa.array(settled, pa.string())),
        confirmed,
        excluded,
    )


def _overruled(effects: dict[str, Effect], keys: pa.Table, overruling_through: int) -> set[str]:
    """The rows to which a batch has brought a new label, and none the reviewed one after that."""
    had = {row: set(effect.had) for row, effect in effects.items() if effect.label}
    overruled = set[str]()
    for row, label, position in _keys_of(had, keys):
        if position <= effects[row].after_position:
            had[row].add(label)
        elif label == effects[row].label:
            overruled.discard(row)
        elif label and (label not in had[row] or position <= overruling_through):
            overruled.add(row)
    return overruled


def _keys_of(rows: Collection[str], keys: pa.Table) -> Iterator[tuple[str, str | None, int]]:
    theirs = keys.filter(pc.is_in(keys["id"], pa.array(list(rows), pa.string())))
    return zip(*(theirs[name].to_pylist() for name in ("id", "label", "position")), strict=True)
