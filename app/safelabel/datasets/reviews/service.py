"""Recording reviews. Nothing else in the service ever changes a label on its own."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from safelabel.datasets import service as datasets
from safelabel.datasets.reviews.drafting import AnyDecision, Classes, Draft
from safelabel.datasets.reviews.schemas import ReviewAnswer, ReviewFilter, StoredReviews
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Dataset, Review
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.idempotency import reused
from safelabel.schemas import Page
from safelabel.tabular.limits import Limits


def append(
    db: Database,
    name: str,
    decisions: Sequence[AnyDecision],
    reviewer: str | None,
    caller: str,
    limits: Limits,
    idempotency_key: str | None = None,
) -> StoredReviews:
    """A batch or vote that arrives meanwhile counts as later, so no feed can hold reviews up."""
    who = f"{reviewer} ({caller})" if reviewer else caller
    while True:
        snapshot = datasets.snapshot_of(db, name)
        draft = Draft(db, snapshot, decisions, who)
        with db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            classes = Classes(dataset.schema["classes"], limits)
            if earlier := _replay(session, dataset, idempotency_key, decisions, classes):
                return StoredReviews(reviews=earlier, warnings=[])
            if not snapshot.is_intact(dataset) or draft.ids & _reviewed_since(session, snapshot):
                continue
            reviews = draft.reviews(classes)
            for number, review in enumerate(reviews, dataset.last_review + 1):
                review.number, review.idempotency_key = number, idempotency_key
            session.add_all(reviews)
            dataset.last_review += len(reviews)
            dataset.schema = {**dataset.schema, "classes": [*classes.known, *classes.added]}
        return StoredReviews(reviews=reviews, warnings=classes.warnings() + draft.warnings())


def list_all(db: Database, name: str, wanted: ReviewFilter) -> Page[ReviewAnswer]:
    with db.read() as session:
        reviews = select(Review).filter_by(dataset_id=datasets.find(session, name).id)
        if wanted.id is not None:
            reviews = reviews.filter_by(id=wanted.id)
        if wanted.since:
            reviews = reviews.where(Review.number > wanted.since)
        return paginate(
            session, reviews, Review.number, wanted, ReviewAnswer.model_validate, descending=True
        )


def _replay(
    session: Session,
    dataset: Dataset,
    key: str | None,
    decisions: Sequence[AnyDecision],
    classes: Classes,
) -> list[Review]:
    """The reviews themselves tell what was asked. A hash of that would outlast an erased row."""
    if key is None:
        return []
    same_key = select(Review).filter_by(dataset_id=dataset.id, idempotency_key=key)
    earlier = sorted(session.scalars(same_key), key=lambda review: review.number)
    is_same = len(earlier) == len(decisions) and all(
        (str(asked.id), asked.action, asked.note) == (review.id, review.action, review.note)
        and (asked.label is None or classes.named(asked.label) == review.label)
        for asked, review in zip(decisions, earlier, strict=True)
    )
    if earlier and not is_same:
        raise reused(key)
    return earlier


def _reviewed_since(session: Session, snapshot: Snapshot) -> set[str]:
    its = select(Review.id).filter_by(dataset_id=snapshot.dataset_id)
    return set(session.scalars(its.where(Review.number > snapshot.last_review)))
