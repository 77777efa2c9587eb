"""How many rows and labels a dataset has, at the cost of what changed since it was last asked."""

from collections import Counter
from contextlib import suppress
from typing import Any

from sqlalchemy import Select, select, union_all, update

from safelabel.datasets import batch_keys
from safelabel.datasets.schemas import Counts
from safelabel.datasets.snapshot import Mark, Snapshot, load_keys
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
        counts = _moved(Counts.model_validate(stored.counts), before.counts(), after.counts())
    else:
        counts = load_keys(db, snapshot).counts()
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


def _moved(whole: Counts, before: Counts, after: Counts) -> Counts:
    """The whole, once some of its rows have gone from one state to the other."""
    classes = Counter(whole.classes) + Counter(after.classes) - Counter(before.classes)
    totals = {
        name: getattr(whole, name) + getattr(after, name) - getattr(before, name)
        for name in ("rows", "labeled", "unlabeled", "excluded")
    }
    return Counts(**totals, classes=dict(sorted(classes.items())))
