"""The routes that predict, and those that show the traffic."""

from typing import Annotated, Any

from anyio import from_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from safelabel.schemas.common import DatasetName, Page, Scope, faults_refused
from safelabel.schemas.predictions import (
    BY_CLASS,
    AddedFromLog,
    Drift,
    FromLog,
    LogFilter,
    LoggedAnswer,
    Predictions,
    PredictOptions,
)
from safelabel.service.http.dependencies import (
    DatabaseDep,
    Guard,
    LimitsDep,
    ModelPath,
    VersionPath,
)
from safelabel.service.http.files import (
    MEDIA_TYPES,
    ROWS_BODY,
    also_as_files,
    download,
    received,
    wanted_format,
)
from safelabel.service.http.limits import HEAVY, holds_slot, take_slot
from safelabel.service.serving import drift, log
from safelabel.service.serving.predicting import Asked, Batcher, Live

predictions_router = APIRouter(prefix="/v1", tags=["Predictions"])
traffic_router = APIRouter(prefix="/v1", tags=["Live traffic"])
_CSV = """id,label,baseline,probability_barbera,probability_barolo,warnings,novelty
n1,barolo,barolo,0.04,0.96,,0.41
"""


async def live_request(request: Request) -> Live:
    return Live(request.state.caller, request.state.request_id, request.app.state.recorder)


LiveDep = Annotated[Live, Depends(live_request)]


def _flush(request: Request) -> None:
    request.app.state.recorder.flush()


UP_TO_DATE = Depends(_flush)
"""So that a client finds what it has just had predicted, if this process served it."""


def _options(request: Request) -> PredictOptions:
    """FastAPI would inspect every field anew, which takes a fifth of a one-row request."""
    query = request.query_params
    with faults_refused():
        repeated = {option: query.getlist(option) for option in BY_CLASS}
        return PredictOptions.model_validate({**query, **repeated})


def _documented_options() -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "required": False, "schema": schema}
        | {key: schema[key] for key in ("description",) if key in schema}
        for name, schema in PredictOptions.model_json_schema()["properties"].items()
    ]


@predictions_router.post(
    "/models/{name}/versions/{version}/predict",
    response_model=Predictions,
    responses=also_as_files(_CSV),
    openapi_extra=ROWS_BODY | {"parameters": _documented_options()},
)
async def predict(
    request: Request,
    name: ModelPath,
    version: VersionPath,
) -> Response:
    """Score rows. Columns are matched by name, and extra ones are passed over. Every row is
    checked before the answer begins, and a long answer is streamed.
    """
    batcher: Batcher = request.app.state.batcher
    options = _options(request)
    kind = wanted_format(request, options.format)
    async with received(request) as file:
        asked = Asked(file, options, await live_request(request), kind)
        answer = await batcher(name, version, asked, is_heavy=holds_slot(request))
    if kind == "json" and isinstance(answer, bytes):
        return Response(answer, media_type=MEDIA_TYPES[kind])
    return download(
        iter([answer]) if isinstance(answer, bytes) else answer, kind, f"{name}-predictions"
    )


@traffic_router.get(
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
    from_thread.run(take_slot, request)
    return download(log.as_file(db, name, wanted, kind), kind, f"{name}-log")


@traffic_router.post(
    "/datasets/{name}/logged-rows", dependencies=[Depends(Guard(Scope.READ)), HEAVY, UP_TO_DATE]
)
def add_logged_rows(
    db: DatabaseDep,
    limits: LimitsDep,
    name: Annotated[DatasetName, Path()],
    wanted: FromLog,
) -> AddedFromLog:
    """Add the rows of a model's log as one unlabeled batch. Asking again adds only new ones."""
    return log.add_to_dataset(db, name, wanted, limits)


@traffic_router.get("/models/{name}/versions/{version}/drift", dependencies=[UP_TO_DATE])
def get_drift(db: DatabaseDep, name: ModelPath, version: VersionPath) -> Drift:
    """The last 500 rows that it predicted, against its training rows. It needs no log."""
    return drift.of_version(db, name, version)
