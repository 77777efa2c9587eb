"""How many rows and labels a dataset has, at the cost of what changed since it was last asked."""

from collections import Counter
from contextlib import suppress
from typing import Any

from sqlalchemy import Select, select, union_all, update

from safelabel.datasets import batch_keys
from safelabel.datasets.schemas import Counts
from safelabel.datasets.snapshot import Mark, Snapshot, load_keys, load_keys_in_parts
from safelabel.datasets.tables import Annotation, BatchKey, Dataset, Review
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.errors import NotFoundError

_MOST_CHANGES = 20_000
"""Past this it is quicker to count everything anew."""


def count(db: Database, snapshot: Snapshot) -> Counts:
    its = Dataset.id == snapshot.dataset_id
    if not (stored := db.first(select(Dataset.counts, Dataset.rewrites).where(its), {})):
        raise NotFoundError(f"Dataset {snapshot.name!r} was deleted meanwhile.")
    then = Mark(*stored.counts["through"]) if stored.counts else None
    if then == snapshot.mark:
        return Counts.model_validate(stored.counts)
    if then and (changed := _changed_between(db, snapshot.dataset_id, then, snapshot.mark)):
        before, after = (load_keys(db, at, only=changed) for at in (snapshot.at(then), snapshot))
        counts = _total([Counts.model_validate(stored.counts), after.counts()], before.counts())
    else:
        counts = _total([part.counts() for part in load_keys_in_parts(db, snapshot)])
    if then is None or then < snapshot.mark:
        kept = counts.model_dump() | {"through": snapshot.mark}
        # It is only a cache, and reading must work where writing does not.
        with suppress(*UNAVAILABLE), db.write() as session:
            intact = update(Dataset).where(its, Dataset.rewrites == stored.rewrites)
            session.execute(intact.values(counts=kept))
    return counts


def _changed_between(db: Database, dataset_id: int, one: Mark, other: Mark) -> set[str] | None:
    """The ids that a batch, review or vote named between the marks, unless they are very many."""
    first, last = sorted((one, other))
    if batch_keys.large_batches(db, dataset_id, range(first.position + 1, last.position + 1)):
        return None
    orders = (BatchKey.position, Review.number, Annotation.number)
    named: list[Select[Any]] = [
        select(order.class_.id).filter_by(dataset_id=dataset_id).where(order > after, order <= last)
        for order, after, last in zip(orders, first, last, strict=True)
    ]
    with db.read() as session:
        ids = session.scalars(union_all(*named).limit(_MOST_CHANGES)).all()
    return set(ids) if len(ids) < _MOST_CHANGES else None


def _total(parts: list[Counts], less: Counts | None = None) -> Counts:
    totals = dict.fromkeys(("rows", "labeled", "unlabeled", "excluded"), 0)
    classes = sum((Counter(part.classes) for part in parts), Counter[str]())
    for name in totals:
        totals[name] = sum(getattr(part, name) for part in parts) - getattr(less, name, 0)
    classes -= Counter(less.classes if less else {})
    return Counts(**totals, classes=dict(sorted(classes.items())))
