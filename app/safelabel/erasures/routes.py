from typing import Annotated

from fastapi import APIRouter, Path, Request

from safelabel.erasures import deleting, service
from safelabel.erasures.schemas import ErasureAnswer, ErasureOutcome, NewErasure
from safelabel.http.dependencies import DatabaseDep, IdPath, PagingQuery
from safelabel.http.guard import CallerDep
from safelabel.http.turns import HEAVY
from safelabel.monitoring.dependencies import UP_TO_DATE
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/datasets/{name}", tags=["Datasets"])

Name = Annotated[DatasetName, Path()]


@router.post("/erasures", status_code=201, dependencies=[HEAVY, UP_TO_DATE])
def erase_rows(
    request: Request, db: DatabaseDep, caller: CallerDep, name: Name, new: NewErasure
) -> ErasureOutcome:
    """Erase rows for good: from batches, votes, reviews, samples, the log of predictions and
    caches. Running jobs start again without them. Asking twice does no harm.
    """
    ids = set(map(str, new.ids))
    return service.erase(db, request.app.state.queue, name, ids, caller.name)


@router.get("/erasures")
def list_erasures(db: DatabaseDep, name: Name, paging: PagingQuery) -> Page[ErasureAnswer]:
    """Who erased how many rows, and when. Newest first."""
    return service.list_all(db, name, paging)


@router.delete("", status_code=204)
def delete_dataset(db: DatabaseDep, name: Name) -> None:
    """Refused while a model version or an unfinished job depends on it."""
    deleting.delete_dataset(db, name)


@router.delete("/batches/{batch_id}", status_code=204)
def delete_batch(db: DatabaseDep, name: Name, batch_id: IdPath) -> None:
    """Take back a batch. Refused once a model version or an unfinished job depends on it."""
    deleting.delete_batch(db, name, batch_id)
