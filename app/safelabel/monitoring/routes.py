from typing import Annotated

from anyio import from_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from safelabel.access.schemas import Scope
from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, VersionPath
from safelabel.http.downloads import also_as_files, download, wanted_format
from safelabel.http.guard import Guard
from safelabel.http.turns import HEAVY, take_turn
from safelabel.monitoring import drift, feedback, log
from safelabel.monitoring.dependencies import UP_TO_DATE
from safelabel.monitoring.schemas import AddedFromLog, Drift, FromLog, LogFilter, LoggedAnswer
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1", tags=["Live traffic"])


@router.get(
    "/models/{name}/predictions",
    response_model=Page[LoggedAnswer],
    responses=also_as_files(log.CSV_EXAMPLE),
    dependencies=[UP_TO_DATE],
)
def list_logged_predictions(
    request: Request, db: DatabaseDep, name: ModelPath, wanted: Annotated[LogFilter, Query()]
) -> Page[LoggedAnswer] | Response:
    """An entry for each row predicted while the model's `log_predictions` was on. Newest first."""
    if (kind := wanted_format(request, wanted.format)) == "json":
        return log.search(db, name, wanted)
    from_thread.run(take_turn, request)
    return download(log.as_file(db, name, wanted, kind), kind, f"{name}-log")


@router.post(
    "/datasets/{name}/logged-rows", dependencies=[Depends(Guard(Scope.READ)), HEAVY, UP_TO_DATE]
)
def add_logged_rows(
    db: DatabaseDep,
    limits: LimitsDep,
    name: Annotated[DatasetName, Path()],
    wanted: FromLog,
) -> AddedFromLog:
    """Add the rows of a model's log as one unlabeled batch. Asking again adds only new ones."""
    return feedback.add_to_dataset(db, name, wanted, limits)


@router.get("/models/{name}/versions/{version}/drift", dependencies=[UP_TO_DATE])
def get_drift(db: DatabaseDep, name: ModelPath, version: VersionPath) -> Drift:
    """The last 500 rows that it predicted, against its training rows. It needs no log."""
    return drift.of_version(db, name, version)
