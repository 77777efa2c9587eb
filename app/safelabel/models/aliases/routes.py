from typing import Annotated

from fastapi import APIRouter, Path, Query

from safelabel.http.dependencies import DatabaseDep, ModelPath
from safelabel.http.guard import CallerDep
from safelabel.models.aliases import service
from safelabel.models.aliases.schemas import HistoryFilter, MoveAnswer, Resolved, VersionReference
from safelabel.schemas import AliasName, Note, Page

router = APIRouter(prefix="/v1/models/{name}", tags=["Aliases"])
resolving_router = APIRouter(prefix="/v1/models/{name}", tags=["Aliases"])


@resolving_router.get("/resolve")
def resolve_version(
    db: DatabaseDep, name: ModelPath, version: Annotated[VersionReference | None, Query()] = None
) -> Resolved:
    """The number that `version` stands for now. Without one, the version that predicts by default:
    `production`, or else the latest. It takes either of the scopes `predict` and `read`.
    """
    return Resolved(model=name, version=service.resolve(db, name, version))


@router.delete("/aliases/{alias}", status_code=204)
def remove_alias(
    db: DatabaseDep,
    caller: CallerDep,
    name: ModelPath,
    alias: Annotated[AliasName, Path()],
    reason: Annotated[Note | None, Query()] = None,
) -> None:
    """Remove it. Its history stays."""
    service.remove(db, name, alias, caller.name, reason)


@router.get("/alias-history")
def list_alias_moves(
    db: DatabaseDep, name: ModelPath, wanted: Annotated[HistoryFilter, Query()]
) -> Page[MoveAnswer]:
    """Who moved which alias, when and why. Newest first."""
    return service.history(db, name, wanted)
