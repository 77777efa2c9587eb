from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.predictions import service
from app.predictions.express import ExpressRoute
from app.predictions.schemas import Predictions, PredictOptions
from app.tabular.limits import Limits
from app.web.dependencies import ModelPath, ResourcesDep, VersionPath
from app.web.downloads import MEDIA_TYPES, also_as_files, download, wanted_format
from app.web.uploads import ROWS_BODY, received

router = APIRouter(prefix="/v1/models", tags=["Predictions"], route_class=ExpressRoute)

_CSV = """id,label,baseline,probability_barbera,probability_barolo,warnings
n1,barolo,barolo,0.04,0.96,
"""


@router.post(
    "/{name}/versions/{version}/predict",
    response_model=Predictions,
    responses=also_as_files(_CSV),
    openapi_extra=ROWS_BODY,
)
async def predict(
    request: Request,
    resources: ResourcesDep,
    name: ModelPath,
    version: VersionPath,
    options: Annotated[PredictOptions, Query()],
) -> Response:
    """Score rows. Columns are matched by name, and extra ones are passed over. Every row is
    checked before the answer begins, and a long answer is streamed.
    """
    kind, limits = wanted_format(request, options.format), Limits.of(resources.settings)
    async with received(request) as file:
        answer = await run_in_threadpool(
            service.predict,
            resources.db,
            resources.models,
            name,
            version,
            file,
            options,
            limits,
            kind,
        )
    if isinstance(answer, bytes):
        return Response(answer, media_type=MEDIA_TYPES["json"])
    return download(answer, kind, f"{name}-predictions")
