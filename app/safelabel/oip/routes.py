from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from safelabel.db import blobs
from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, ResourcesDep, VersionPath
from safelabel.http.downloads import MEDIA_TYPES, download
from safelabel.http.guard import CallerDep
from safelabel.models.aliases.service import resolve
from safelabel.models.dependencies import CacheDep
from safelabel.models.service import load_version
from safelabel.oip import service
from safelabel.oip.request import deciding, parse_request
from safelabel.oip.schemas import (
    DecidingQuery,
    InferenceResponse,
    ModelMetadata,
    ModelState,
    ServerMetadata,
    ServerState,
)
from safelabel.predictions.dependencies import LiveDep

_TAGS: list[Any] = ["Open Inference Protocol"]
public_router = APIRouter(prefix="/v2", tags=_TAGS)
router = APIRouter(prefix="/v2/models/{name}", tags=_TAGS)

_TENSOR = {"name": "alcohol", "shape": [2], "datatype": "FP64", "data": [14.23, 13.2]}
_REQUEST = {
    "schema": {"$ref": "#/components/schemas/InferenceRequest"},
    "example": {"id": "42", "inputs": [_TENSOR]},
}
_BODY = {"requestBody": {"required": True, "content": {"application/json": _REQUEST}}}


async def _body(request: Request) -> bytes:
    # Read raw, because Triton's client names no content type and may append binary tensors.
    return await request.body()


Body = Annotated[bytes, Depends(_body)]
JsonLength = Annotated[int | None, Header(alias="Inference-Header-Content-Length", ge=0)]


@public_router.get("")
@public_router.get("/", include_in_schema=False)
async def server_metadata() -> ServerMetadata:
    """The server's name and version."""
    return ServerMetadata(name="safelabel", version=installed_version("safelabel"), extensions=[])


@public_router.get("/health/live")
async def server_live() -> ServerState:
    """The process answers."""
    return ServerState()


@public_router.get("/health/ready")
async def server_ready(resources: ResourcesDep) -> ServerState:
    """The database answers too."""
    await resources.probe(blobs.ping)
    return ServerState()


@router.get("/versions/{version}")
def version_metadata(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> ModelMetadata:
    """The tensors that a version takes and gives."""
    return service.describe(db, load_version(db, cache, name, version))


@router.get("/versions/{version}/ready")
def version_ready(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> ModelState:
    """Loads the version, so that the first request need not."""
    load_version(db, cache, name, version)
    return ModelState(name=name)


@router.post("/versions/{version}/infer", response_model=InferenceResponse, openapi_extra=_BODY)
def infer_with_version(
    db: DatabaseDep,
    cache: CacheDep,
    limits: LimitsDep,
    caller: CallerDep,
    live: LiveDep,
    name: ModelPath,
    version: VersionPath,
    body: Body,
    query: Annotated[DecidingQuery, Query()],
    json_length: JsonLength = None,
) -> Response:
    """Predict from a tensor for each column, or from one matrix. `precision` and `cost` may also
    be among the request's `parameters`.
    """
    request = parse_request(body, json_length)
    loaded = load_version(db, cache, name, version)
    pieces = service.infer(loaded, caller, live, request, deciding(request, query), limits)
    if request.inputs[0].shape[0] <= service.FEW_ROWS:
        return Response(b"".join(pieces), media_type=MEDIA_TYPES["json"])
    return download(pieces, "json", name)


@router.get("")
def model_metadata(db: DatabaseDep, cache: CacheDep, name: ModelPath) -> ModelMetadata:
    """The tensors of `production`, or else of the latest version."""
    return version_metadata(db, cache, name, str(resolve(db, name)))


@router.get("/ready")
def model_ready(db: DatabaseDep, cache: CacheDep, name: ModelPath) -> ModelState:
    """Loads `production`, or else the latest version."""
    return version_ready(db, cache, name, str(resolve(db, name)))


@router.post("/infer", response_model=InferenceResponse, openapi_extra=_BODY)
def infer(
    db: DatabaseDep,
    cache: CacheDep,
    limits: LimitsDep,
    caller: CallerDep,
    live: LiveDep,
    name: ModelPath,
    body: Body,
    query: Annotated[DecidingQuery, Query()],
    json_length: JsonLength = None,
) -> Response:
    """Predict with `production`, or else with the latest version."""
    return infer_with_version(
        db, cache, limits, caller, live, name, str(resolve(db, name)), body, query, json_length
    )
