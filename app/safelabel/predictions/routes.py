from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, VersionPath
from safelabel.http.downloads import MEDIA_TYPES, also_as_files, download, wanted_format
from safelabel.http.guard import CallerDep
from safelabel.http.uploads import ROWS_BODY, received
from safelabel.models.dependencies import CacheDep
from safelabel.models.service import load_version
from safelabel.predictions import service
from safelabel.predictions.dependencies import LiveDep
from safelabel.predictions.express import ExpressRoute
from safelabel.predictions.schemas import Predictions, PredictOptions

router = APIRouter(prefix="/v1/models", tags=["Predictions"], route_class=ExpressRoute)

_CSV = """id,label,baseline,probability_barbera,probability_barolo,warnings,novelty
n1,barolo,barolo,0.04,0.96,,0.41
"""


@router.post(
    "/{name}/versions/{version}/predict",
    response_model=Predictions,
    responses=also_as_files(_CSV),
    openapi_extra=ROWS_BODY,
)
async def predict(
    request: Request,
    db: DatabaseDep,
    cache: CacheDep,
    limits: LimitsDep,
    caller: CallerDep,
    live: LiveDep,
    name: ModelPath,
    version: VersionPath,
    options: Annotated[PredictOptions, Query()],
) -> Response:
    """Score rows. Columns are matched by name, and extra ones are passed over. Every row is
    checked before the answer begins, and a long answer is streamed.
    """
    kind = wanted_format(request, options.format)

    def answer(file: IO[bytes]) -> Response:
        loaded = load_version(db, cache, name, version)
        result = service.predict_file(loaded, caller, file, options, limits, live)
        pieces = result.written_as(kind)
        # Streaming would hand each piece of a short answer to a thread of its own.
        if kind == "json" and result.is_short:
            return Response(b"".join(pieces), media_type=MEDIA_TYPES[kind])
        return download(pieces, kind, f"{name}-predictions")

    async with received(request) as file:
        return await run_in_threadpool(answer, file)
