"""The routes of models, versions, samples and aliases."""

from typing import Annotated

from anyio import from_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from safelabel.model import file
from safelabel.schemas.common import AliasName, DatasetName, NewAlias, Note, Page, Scope
from safelabel.schemas.datasets import Inheritance, PairFilter, Predecessor
from safelabel.schemas.models import (
    AnnotatorAnswer,
    HistoryFilter,
    ModelAnswer,
    ModelChange,
    ModelFilter,
    Move,
    MoveAnswer,
    Resolved,
    SampleFilter,
    SamplePage,
    ScoredPairAnswer,
    SourceAnswer,
    VersionAnswer,
    VersionReference,
    WeightHistogram,
)
from safelabel.service.datasets import pairs
from safelabel.service.db.tables import ScoredPair
from safelabel.service.http.dependencies import (
    CallerDep,
    DatabaseDep,
    Guard,
    LimitsDep,
    ModelPath,
    PagingQuery,
    VersionPath,
)
from safelabel.service.http.files import FILE, MEDIA_TYPES, also_as_files, download, wanted_format
from safelabel.service.http.limits import HEAVY, take_slot
from safelabel.service.models import aliases, sample_search, samples, succession, versions
from safelabel.service.models.cache import ModelCache

models_router = APIRouter(prefix="/v1", tags=["Models"])
audit_router = APIRouter(prefix="/v1", tags=["Audit"])
aliases_router = APIRouter(prefix="/v1", tags=["Aliases"])
resolving_router = APIRouter(prefix="/v1", tags=["Aliases"])
_BYTES = "application/octet-stream"


async def _cache(request: Request) -> ModelCache:
    cache: ModelCache = request.app.state.models
    return cache


CacheDep = Annotated[ModelCache, Depends(_cache)]


@models_router.get("/models")
def list_models(db: DatabaseDep, wanted: Annotated[ModelFilter, Query()]) -> Page[ModelAnswer]:
    """Oldest first."""
    return versions.list_models(db, wanted)


@models_router.get("/models/{name}")
def get_model(db: DatabaseDep, name: ModelPath) -> ModelAnswer:
    """Its latest version and its aliases."""
    return versions.get_model(db, name)


@models_router.patch("/models/{name}")
def change_model(db: DatabaseDep, name: ModelPath, change: ModelChange) -> ModelAnswer:
    """Start or stop logging its predictions, or set how long they are kept."""
    return versions.change_model(db, name, change)


@models_router.delete("/models/{name}", status_code=204)
def delete_model(db: DatabaseDep, cache: CacheDep, name: ModelPath) -> None:
    """Delete all its versions. Refused while it has an alias."""
    versions.delete_model(db, name)
    cache.drop_deleted()


@models_router.get("/models/{name}/versions")
def list_versions(db: DatabaseDep, name: ModelPath, paging: PagingQuery) -> Page[VersionAnswer]:
    """Newest first."""
    return versions.list_versions(db, name, paging)


@models_router.get("/models/{name}/versions/{version}")
def get_version(db: DatabaseDep, name: ModelPath, version: VersionPath) -> VersionAnswer:
    """What made it, and how it did against its baseline."""
    return versions.get_version(db, name, version)


@models_router.delete("/models/{name}/versions/{version}", status_code=204)
def delete_version(db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath) -> None:
    """Refused while an alias points to it. Its number is never given again."""
    versions.delete_version(db, name, version)
    cache.drop_deleted()


@models_router.get(
    "/models/{name}/versions/{version}/samples",
    response_model=SamplePage,
    responses=also_as_files(samples.CSV_EXAMPLE),
)
def list_samples(
    request: Request,
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    wanted: Annotated[SampleFilter, Query()],
) -> Response:
    """Every training row's weight and risk: labeled rows first, and the riskiest first."""
    kind = wanted_format(request, wanted.format)
    if kind != "json" or wanted.values or sample_search.is_needed(wanted):
        from_thread.run(take_slot, request)
    if kind == "json":
        return Response(samples.page_json(db, name, version, wanted), media_type=MEDIA_TYPES[kind])
    pieces = samples.export_samples(db, name, version, wanted, kind)
    return download(pieces, kind, f"{name}-samples")


@models_router.get("/models/{name}/versions/{version}/weights", dependencies=[HEAVY])
def get_weights(db: DatabaseDep, name: ModelPath, version: VersionPath) -> WeightHistogram:
    """A histogram of the weights of its labeled and its unlabeled rows."""
    return samples.weight_histogram(db, name, version)


@models_router.get(
    "/models/{name}/versions/{version}/file",
    response_class=Response,
    responses={200: {"content": {_BYTES: {"schema": FILE}}}},
    dependencies=[Depends(Guard(Scope.PREDICT)), HEAVY],
)
def get_model_file(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> Response:
    """One file with which `safelabel.load` predicts, without the service. It holds features of
    training rows.
    """
    loaded = versions.load_version(db, cache, name, version)
    disposition = f'attachment; filename="{name}-v{loaded.number}.safelabel"'
    return Response(file.write(loaded), 200, {"Content-Disposition": disposition}, _BYTES)


@models_router.get("/models/{name}/versions/{version}/annotators")
def list_annotators(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[AnnotatorAnswer]:
    """How far the fit relied on each annotator, the busiest first. Empty without annotations."""
    return versions.list_annotators(db, name, version, paging)


@models_router.get("/models/{name}/versions/{version}/sources")
def list_sources(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[SourceAnswer]:
    """How often each weak source answers, how often it is right, and what it counted for."""
    return versions.list_sources(db, name, version, paging)


@models_router.get(
    "/models/{name}/versions/{version}/pairs",
    response_model=Page[ScoredPairAnswer],
    responses=also_as_files("id,other_id,same,weight,risk\nw009,w017,true,0.04,0.86\n"),
    dependencies=[HEAVY],
)
def list_scored_pairs(
    request: Request,
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    wanted: Annotated[PairFilter, Query()],
) -> Page[ScoredPairAnswer] | Response:
    """Each pair's weight and risk, the riskiest first."""
    with db.read() as session:
        version_id = versions.find_version(session, name, version).id
    if (kind := wanted_format(request, wanted.format)) == "json":
        return pairs.list_scored(db, version_id, wanted)
    return download(pairs.as_file(db, ScoredPair, version_id, wanted, kind), kind, f"{name}-pairs")


@audit_router.post("/datasets/{name}/inheritance", dependencies=[HEAVY])
def inherit_reviews(
    db: DatabaseDep, limits: LimitsDep, name: Annotated[DatasetName, Path()], source: Predecessor
) -> Inheritance:
    """Take over the reviews, votes and pairs that a model's other datasets have on this one's rows.
    Rows are known by id, or else by their values.
    """
    return succession.inherit(db, name, source.model, limits)


@aliases_router.put("/models/{name}/aliases/{alias}")
def move_alias(
    request: Request,
    db: DatabaseDep,
    cache: CacheDep,
    caller: CallerDep,
    name: ModelPath,
    alias: Annotated[NewAlias, Path()],
    move: Move,
) -> MoveAnswer:
    """Point an alias at a version. Every API process follows it from the next request.

    A version that fails `if_better_on` gets a 409, with the figures in `comparison`.
    """
    if move.if_better_on:
        from_thread.run(take_slot, request)
    return aliases.move_if_better(db, cache, name, alias, move, caller.name)


@resolving_router.get("/models/{name}/resolve")
def resolve_version(
    db: DatabaseDep, name: ModelPath, version: Annotated[VersionReference | None, Query()] = None
) -> Resolved:
    """The number that `version` stands for now. Without one, the version that predicts by default:
    `production`, or else the latest. It takes either of the scopes `predict` and `read`.
    """
    return Resolved(model=name, version=aliases.resolve(db, name, version))


@aliases_router.delete("/models/{name}/aliases/{alias}", status_code=204)
def remove_alias(
    db: DatabaseDep,
    caller: CallerDep,
    name: ModelPath,
    alias: Annotated[AliasName, Path()],
    reason: Annotated[Note | None, Query()] = None,
) -> None:
    """Remove it. Its history stays."""
    aliases.remove(db, name, alias, caller.name, reason)


@aliases_router.get("/models/{name}/alias-history")
def list_alias_moves(
    db: DatabaseDep, name: ModelPath, wanted: Annotated[HistoryFilter, Query()]
) -> Page[MoveAnswer]:
    """Who moved which alias, when and why. Newest first."""
    return aliases.history(db, name, wanted)
