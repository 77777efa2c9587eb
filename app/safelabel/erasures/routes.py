from typing import Annotated

from fastapi import APIRouter, Path, Request

from safelabel.erasures import service
from safelabel.erasures.schemas import ErasureAnswer, ErasureOutcome, NewErasure
from safelabel.http.dependencies import DatabaseDep, PagingQuery
from safelabel.http.guard import CallerDep
from safelabel.http.turns import HEAVY
from safelabel.monitoring.dependencies import UP_TO_DATE
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/datasets/{name}/erasures", tags=["Datasets"])

Name = Annotated[DatasetName, Path()]


@router.post("", status_code=201, dependencies=[HEAVY, UP_TO_DATE])
def erase_rows(
    request: Request, db: DatabaseDep, caller: CallerDep, name: Name, new: NewErasure
) -> ErasureOutcome:
    """Erase rows for good: from batches, votes, reviews, samples, the log of predictions and
    caches. Running jobs start again without them. Asking twice does no harm.
    """
    ids = set(map(str, new.ids))
    return service.erase(db, request.app.state.queue, name, ids, caller.name)


@router.get("")
def list_erasures(db: DatabaseDep, name: Name, paging: PagingQuery) -> Page[ErasureAnswer]:
    """Who erased how many rows, and when. Newest first."""
    return service.list_all(db, name, paging)
