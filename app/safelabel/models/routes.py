from typing import Annotated

from anyio import from_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from safelabel.access.schemas import Scope
from safelabel.datasets.schemas import Inheritance, Predecessor
from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, PagingQuery, VersionPath
from safelabel.http.downloads import FILE, MEDIA_TYPES, also_as_files, download, wanted_format
from safelabel.http.guard import Guard
from safelabel.http.turns import HEAVY, take_turn
from safelabel.models import (
    exports,
    model_file,
    sample_search,
    samples,
    service,
    succession,
    weights,
)
from safelabel.models.dependencies import CacheDep
from safelabel.models.schemas import (
    AnnotatorAnswer,
    ModelAnswer,
    ModelChange,
    ModelFilter,
    SampleFilter,
    SamplePage,
    VersionAnswer,
    WeightHistogram,
)
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/models", tags=["Models"])
of_datasets = APIRouter(prefix="/v1/datasets", tags=["Audit"])

_BYTES = "application/octet-stream"


@router.get("")
def list_models(db: DatabaseDep, wanted: Annotated[ModelFilter, Query()]) -> Page[ModelAnswer]:
    """Oldest first."""
    return service.list_models(db, wanted)


@router.get("/{name}")
def get_model(db: DatabaseDep, name: ModelPath) -> ModelAnswer:
    """Its latest version and its aliases."""
    return service.get_model(db, name)


@router.patch("/{name}")
def change_model(db: DatabaseDep, name: ModelPath, change: ModelChange) -> ModelAnswer:
    """Start or stop logging its predictions, or set how long they are kept."""
    return service.change_model(db, name, change)


@router.delete("/{name}", status_code=204)
def delete_model(db: DatabaseDep, cache: CacheDep, name: ModelPath) -> None:
    """Delete all its versions. Refused while it has an alias."""
    service.delete_model(db, name)
    cache.drop_deleted()


@router.get("/{name}/versions")
def list_versions(db: DatabaseDep, name: ModelPath, paging: PagingQuery) -> Page[VersionAnswer]:
    """Newest first."""
    return service.list_versions(db, name, paging)


@router.get("/{name}/versions/{version}")
def get_version(db: DatabaseDep, name: ModelPath, version: VersionPath) -> VersionAnswer:
    """What made it, and how it did against its supervised twin."""
    return service.get_version(db, name, version)


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_version(db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath) -> None:
    """Refused while an alias points to it. Its number is never given again."""
    service.delete_version(db, name, version)
    cache.drop_deleted()


@router.get(
    "/{name}/versions/{version}/samples",
    response_model=SamplePage,
    responses=also_as_files(exports.CSV_EXAMPLE),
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
        from_thread.run(take_turn, request)
    if kind == "json":
        return Response(samples.page_json(db, name, version, wanted), media_type=MEDIA_TYPES[kind])
    pieces = exports.export_samples(db, name, version, wanted, kind)
    return download(pieces, kind, f"{name}-samples")


@router.get("/{name}/versions/{version}/weights", dependencies=[HEAVY])
def get_weights(db: DatabaseDep, name: ModelPath, version: VersionPath) -> WeightHistogram:
    """A histogram of the weights of its labeled and its unlabeled rows."""
    return weights.histogram(db, name, version)


@router.get(
    "/{name}/versions/{version}/file",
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
    loaded = service.load_version(db, cache, name, version)
    disposition = f'attachment; filename="{name}-v{loaded.number}.safelabel"'
    return Response(model_file.write(loaded), 200, {"Content-Disposition": disposition}, _BYTES)


@router.get("/{name}/versions/{version}/annotators")
def list_annotators(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[AnnotatorAnswer]:
    """How far the fit relied on each annotator, the busiest first. Empty without annotations."""
    return service.list_annotators(db, name, version, paging)


@of_datasets.post("/{name}/inheritance", dependencies=[HEAVY])
def inherit_reviews(
    db: DatabaseDep, limits: LimitsDep, name: Annotated[DatasetName, Path()], source: Predecessor
) -> Inheritance:
    """Take over the reviews and votes that a model's other datasets have on this one's rows.
    Rows are known by id, or else by their values.
    """
    return succession.inherit(db, name, source.model, limits)
