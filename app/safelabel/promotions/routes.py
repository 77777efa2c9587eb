from typing import Annotated

from anyio import from_thread
from fastapi import APIRouter, Path, Request

from safelabel.http.dependencies import DatabaseDep, ModelPath
from safelabel.http.guard import CallerDep
from safelabel.http.turns import take_turn
from safelabel.models.aliases.schemas import Move, MoveAnswer
from safelabel.models.dependencies import CacheDep
from safelabel.promotions import service
from safelabel.schemas import NewAlias

router = APIRouter(prefix="/v1/models/{name}", tags=["Aliases"])


@router.put("/aliases/{alias}")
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
        from_thread.run(take_turn, request)
    return service.move(db, cache, name, alias, move, caller.name)
