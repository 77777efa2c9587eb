from typing import Annotated

from fastapi import APIRouter, Path

from safelabel.datasets.reviews.schemas import StoredReviews
from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, PagingQuery, VersionPath
from safelabel.http.guard import CallerDep
from safelabel.models.discoveries import service
from safelabel.models.discoveries.schemas import Discovery, Naming
from safelabel.schemas import Page

router = APIRouter(prefix="/v1/models/{name}/versions/{version}/discoveries", tags=["Audit"])


@router.get("")
def list_discoveries(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[Discovery]:
    """Groups of unlabeled rows that no class explains, the largest first."""
    return service.list_all(db, name, version, paging)


@router.post("/{number}/review", status_code=201)
def name_discovery(
    db: DatabaseDep,
    limits: LimitsDep,
    caller: CallerDep,
    name: ModelPath,
    version: VersionPath,
    number: Annotated[int, Path(ge=1, examples=[1])],
    naming: Naming,
) -> StoredReviews:
    """Give a whole group one label. Unlike other reviewed labels, these can still be flagged.

    Naming it again renames the rows that were named, and leaves the skipped ones alone.
    """
    return service.name_group(db, name, version, number, naming, caller.name, limits)
