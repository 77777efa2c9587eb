from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.reviews import service
from app.reviews.schemas import NewReviews, ReviewAnswer, ReviewFilter, StoredReviews
from app.schemas import DatasetName, Page
from app.web.dependencies import DatabaseDep
from app.web.guard import CallerDep

router = APIRouter(prefix="/v1/datasets/{name}/reviews", tags=["Audit"])

Name = Annotated[DatasetName, Path()]


@router.post("", status_code=201)
def append_reviews(
    db: DatabaseDep, caller: CallerDep, name: Name, new: NewReviews
) -> StoredReviews:
    """Confirm, relabel or exclude rows, all or none. The next job honours them."""
    return service.append(db, name, new, caller.name)


@router.get("")
def list_reviews(
    db: DatabaseDep, name: Name, wanted: Annotated[ReviewFilter, Query()]
) -> Page[ReviewAnswer]:
    """Newest first."""
    return service.list_all(db, name, wanted)
