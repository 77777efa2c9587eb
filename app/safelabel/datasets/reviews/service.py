"""Recording reviews. Nothing else in the service ever changes a label on its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from safelabel.datasets import service as datasets
from safelabel.datasets.reviews.schemas import (
    Decision,
    GroupDecision,
    Label,
    ReviewAnswer,
    ReviewFilter,
    StoredReviews,
)
from safelabel.datasets.snapshot import Keys, Snapshot, load_keys
from safelabel.datasets.tables import Review
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import ConflictError, InvalidInputError
from safelabel.schemas import Page
from safelabel.tabular.labels import class_named
from safelabel.tabular.limits import Limits
from safelabel.tabular.spelling import level_key, quote_some

AnyDecision = Decision | GroupDecision

_CLASSES_NAMED = 10


def append(
    db: Database,
    name: str,
    decisions: Sequence[AnyDecision],
    reviewer: str | None,
    caller: str,
    limits: Limits,
) -> StoredReviews:
    """A batch or vote that arrives meanwhile counts as later, so no feed can hold reviews up."""
    who = f"{reviewer} ({caller})" if reviewer else caller
    ids = {str(decision.id) for decision in decisions}
    while True:
        snapshot = datasets.snapshot_of(db, name)
        keys = load_keys(db, snapshot, with_excluded=True, only=ids)
        with db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            if not snapshot.is_intact(dataset) or ids & _reviewed_since(session, snapshot):
                continue
            known = dataset.schema["classes"]
            classes = _Classes(known, limits)
            reviews = list(_draft(snapshot, keys, decisions, classes))
            for number, review in enumerate(reviews, dataset.last_review + 1):
                review.number, review.reviewed_by = number, who
            session.add_all(reviews)
            dataset.last_review += len(reviews)
            dataset.schema = {**dataset.schema, "classes": [*known, *classes.added]}
        return StoredReviews(
            reviews=[ReviewAnswer.model_validate(review) for review in reviews],
            warnings=_warnings(known, classes.added),
        )


def list_all(db: Database, name: str, wanted: ReviewFilter) -> Page[ReviewAnswer]:
    with db.read() as session:
        reviews = select(Review).filter_by(dataset_id=datasets.find(session, name).id)
        if wanted.id is not None:
            reviews = reviews.filter_by(id=wanted.id)
        return paginate(
            session, reviews, Review.number, wanted, ReviewAnswer.model_validate, descending=True
        )


class _Classes:
    def __init__(self, known: Sequence[str], limits: Limits) -> None:
        self._by_key, self._limits = {level_key(name): name for name in known}, limits
        self.added: list[str] = []

    def named(self, label: Label) -> str:
        spelt = class_named(label, ())
        return self._by_key.get(level_key(spelt), spelt)

    def admit(self, name: str, where: str) -> None:
        if (key := level_key(name)) not in self._by_key:
            fault = f"{where}.label: the dataset would have over {{}} classes"
            self._limits.check("max_classes", len(self._by_key) + 1, fault)
            self._by_key[key] = name
            self.added.append(name)


def _reviewed_since(session: Session, snapshot: Snapshot) -> set[str]:
    its = select(Review.id).filter_by(dataset_id=snapshot.dataset_id)
    return set(session.scalars(its.where(Review.number > snapshot.last_review)))


def _draft(
    snapshot: Snapshot, keys: Keys, decisions: Sequence[AnyDecision], classes: _Classes
) -> Iterator[Review]:
    ids = keys.ids.to_pylist()
    labels = dict(zip(ids, keys.labels.to_pylist(), strict=True))
    voted: dict[str, set[str]] = defaultdict(set)
    for vote in keys.votes.to_pylist() if keys.votes else ():
        if not keys.confirmed[vote["row"]]:
            voted[ids[vote["row"]]].add(vote["label"])
    for position, decision in enumerate(decisions):
        row_id, where = str(decision.id), f"reviews.{position}"
        if row_id not in labels:
            raise InvalidInputError(f"{where}.id: dataset {snapshot.name!r} has no row {row_id!r}.")
        label = _label_after(decision, labels[row_id], voted.pop(row_id, set()), classes, where)
        yield Review(
            dataset_id=snapshot.dataset_id,
            after_position=snapshot.last_position,
            id=row_id,
            action=decision.action,
            label=label,
            previous_label=labels[row_id],
            note=decision.note,
        )
        if label is not None:
            labels[row_id] = label
            classes.admit(label, where)


def _warnings(known: Sequence[str], added: list[str]) -> list[str]:
    beside = quote_some(known)
    named = [
        f"{name!r} is a new class, beside {beside}. If it is a slip, relabel again."
        for name in added[:_CLASSES_NAMED]
    ]
    rest = len(added) - len(named)
    return named + [f"{rest:,} more classes are new."] * bool(rest)


def _label_after(
    decision: AnyDecision, current: str | None, voted: set[str], classes: _Classes, where: str
) -> str | None:
    if decision.action == "exclude":
        return None
    given = None if decision.label is None else classes.named(decision.label)
    if given == "":
        raise InvalidInputError(f"{where}.label: it is blank.")
    if decision.action != "confirm":
        return given
    if current is None:
        raise InvalidInputError(
            f"{where}: row {decision.id!r} has no label to confirm. `relabel` gives it one."
        )
    # A model may have settled on any of the votes, so the majority's need not be the one in view.
    if given in voted:
        return given
    if given is None and len(voted) > 1:
        raise InvalidInputError(
            f"{where}: the annotators of row {decision.id!r} disagree. Give the `label` that you "
            f"confirm: {quote_some(sorted(voted))}."
        )
    if given not in (None, current):
        raise ConflictError(f"{where}: row {decision.id!r} is now {current!r}, not {given!r}.")
    return current
