"""The commonest prediction, a few JSON rows for a loaded model, answered on the event loop.

Scoring such a request costs less than FastAPI's parameter handling and a hand-over to a thread.
Any other request, and any that would be refused, is passed to the route as usual.
"""

import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from app.access.schemas import Scope
from app.models.service import locate
from app.predictions.service import answer_plain
from app.schemas import NAME_PATTERN
from app.settings import MEGABYTE
from app.tabular.limits import Limits
from app.tabular.shortcut import MOST_BYTES, plain_rows
from app.web.dependencies import Resources, look_up
from app.web.downloads import wanted_format
from app.web.guard import Guard

# Past these, scoring would keep other requests waiting.
_MOST_ROWS = 4
_LARGEST_MODEL = 32 * MEGABYTE


class ExpressRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        as_usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            if _is_small_json(request) and (answer := await _answer(request)):
                return Response(answer, media_type="application/json")
            return await as_usual(request)

        return handle


def _is_small_json(request: Request) -> bool:
    headers = request.headers
    return (
        not request.scope["query_string"]
        and headers.get("content-type", "").startswith("application/json")
        and 0 < int(headers.get("content-length", 0)) <= MOST_BYTES
        and wanted_format(request, None) == "json"
        and all(re.fullmatch(NAME_PATTERN, part) for part in request.path_params.values())
    )


async def _answer(request: Request) -> bytes | None:
    await Guard(Scope.PREDICT)(request)
    resources: Resources = request.app.state.resources
    name, limits = request.path_params["name"], Limits.of(resources.settings)
    rows = plain_rows(await request.body(), limits)
    if not rows or len(rows) > _MOST_ROWS:
        return None
    found = await look_up(locate, resources.db, name, request.path_params["version"])
    if found and (artifact := resources.models.peek(found[1], _LARGEST_MODEL)):
        return answer_plain(artifact, name, found[0], rows, limits)
    return None
