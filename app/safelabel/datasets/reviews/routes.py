from typing import Annotated

from fastapi import APIRouter, Path, Query

from safelabel.datasets.reviews import service
from safelabel.datasets.reviews.schemas import NewReviews, ReviewAnswer, ReviewFilter, StoredReviews
from safelabel.http.dependencies import DatabaseDep, IdempotencyKey, LimitsDep
from safelabel.http.guard import CallerDep
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/datasets/{name}/reviews", tags=["Audit"])

Name = Annotated[DatasetName, Path()]


@router.post("", status_code=201)
def append_reviews(
    db: DatabaseDep,
    limits: LimitsDep,
    caller: CallerDep,
    name: Name,
    new: NewReviews,
    idempotency_key: IdempotencyKey = None,
) -> StoredReviews:
    """Confirm, relabel or exclude rows, or undo that, all or none. The next job honours them."""
    return service.append(db, name, new.reviews, new.reviewer, caller.name, limits, idempotency_key)


@router.get("")
def list_reviews(
    db: DatabaseDep, name: Name, wanted: Annotated[ReviewFilter, Query()]
) -> Page[ReviewAnswer]:
    """Newest first."""
    return service.list_all(db, name, wanted)
