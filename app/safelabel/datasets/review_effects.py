"""What a dataset's reviews come to, row by row."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, distinct, exists, func, select
from sqlalchemy.orm import Session, aliased

from safelabel.datasets.tables import Review
from safelabel.db.engine import Database
from safelabel.db.lookup import among


@dataclass(frozen=True)
class Effect:
    label: str | None = None
    """The one that a reviewer last gave or confirmed."""
    after_position: int = 0
    """A later batch that gives the row another label overrules the review."""
    confirmed: bool = False
    """False for a label that a whole group was given."""
    excluded: bool = False


def stands(last_review: int | None = None) -> ColumnElement[bool]:
    """That a review is no undo and has not been undone, by now or up to that review."""
    undo = aliased(Review)
    undone = exists().where(
        undo.dataset_id == Review.dataset_id, undo.id == Review.id, undo.undoes == Review.number
    )
    if last_review is not None:
        undone = undone.where(undo.number <= last_review)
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
    query = select(Review.number, Review.id, Review.action, Review.label, Review.after_position)
    query = query.where(Review.dataset_id == dataset_id, stands(last_review))
    with db.read() as session:
        parts = among(session, query, Review.id, only)
        reviews = sorted(tuple(row) for part in parts for row in part if row[0] <= last_review)
    effects: dict[str, Effect] = {}
    for number, row_id, action, label, after_position in reviews:
        if number in without:
            continue
        if action == "exclude":
            effects[row_id] = replace(effects.get(row_id, Effect()), excluded=True)
        else:
            effects[row_id] = Effect(label, after_position, confirmed=action != "name")
    return effects


def overruled_by(effects: dict[str, Effect], ids: pa.Array, labels: pa.Array) -> list[str]:
    """The reviewed rows to which a new batch gives another label."""
    reviewed = pc.is_in(ids, pa.array(list(effects), pa.string()))
    pairs = zip(ids.filter(reviewed).to_pylist(), labels.filter(reviewed).to_pylist(), strict=True)
    return [row for row, label in pairs if label and effects[row].label not in (None, label)]


def apply_effects(
    effects: dict[str, Effect], ids: pa.Array, labels: pa.Array, positions: NDArray[np.intp]
) -> tuple[pa.Array, NDArray[np.bool_], NDArray[np.bool_]]:
    """From labels and the batches that set them: the labels, the confirmed, and the excluded."""
    confirmed, excluded = np.zeros((2, len(ids)), dtype=bool)
    reviewed = pc.is_in(ids, pa.array(list(effects), pa.string()))
    settled = []
    for row in np.flatnonzero(reviewed):
        effect, label = effects[ids[row].as_py()], labels[row].as_py()
        if positions[row] <= effect.after_position or label is None:
            label = effect.label
        confirmed[row], excluded[row] = effect.confirmed and label == effect.label, effect.excluded
        settled.append(label)
    return (
        pc.replace_with_mask(labels, reviewed, pa.array(settled, pa.string())),
        confirmed,
        excluded,
    )
