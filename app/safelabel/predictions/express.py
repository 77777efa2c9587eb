"""The commonest prediction, a few JSON rows for a loaded model, answered on the event loop.

Scoring such a request costs less than FastAPI's parameter handling and a hand-over to a thread.
Any other request, and any that would be refused, is passed to the route as usual.
"""

import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from safelabel.access.schemas import Scope
from safelabel.http.dependencies import Resources, look_up
from safelabel.http.downloads import wanted_format
from safelabel.http.guard import Guard
from safelabel.learning.numerics.products import FEW_ROWS
from safelabel.models.cache import LoadedVersion, ModelCache
from safelabel.models.service import locate
from safelabel.predictions.answers import as_json
from safelabel.predictions.dependencies import live_request
from safelabel.predictions.gathering import Gathering
from safelabel.predictions.inputs import Input, Part, plain_part
from safelabel.predictions.service import predict, scored_together
from safelabel.schemas import NAME_PATTERN
from safelabel.settings import MEGABYTE
from safelabel.tabular import plain_json
from safelabel.tabular.limits import Limits

# Past these, or with text to embed, scoring would keep other requests waiting.
_MOST_ROWS = 4
_LARGEST_MODEL = 32 * MEGABYTE


class Express:
    """Requests that arrive together share one look for the version, and one call of its model."""

    def __init__(self, resources: Resources, models: ModelCache) -> None:
        self._db, self.limits, self._models = resources.db, Limits.of(resources.settings), models
        self.prepare = Gathering(self._prepare_all, most=FEW_ROWS)

    async def _prepare_all(
        self, named: tuple[str, str], requests: list[list[plain_json.Row]]
    ) -> list[tuple[LoadedVersion, Part] | None]:
        if not (version := await self._quick_version(*named)):
            return [None] * len(requests)
        parts = [plain_part(version.artifact, rows, self.limits) for rows in requests]
        scored = iter(scored_together(version, [part for part in parts if part]))
        return [(version, next(scored)) if part else None for part in parts]

    async def _quick_version(self, name: str, reference: str) -> LoadedVersion | None:
        found = await look_up(locate, self._db, name, reference)
        if not (found and (artifact := self._models.peek(found.blob_id, _LARGEST_MODEL))):
            return None
        reads_text = artifact.extra_encoder and artifact.extra_encoder.text_columns
        return None if reads_text else self._models.version(name, found, artifact)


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
        and 0 < int(headers.get("content-length", 0)) <= plain_json.MOST_BYTES
        and wanted_format(request, None) == "json"
        and all(re.fullmatch(NAME_PATTERN, part) for part in request.path_params.values())
    )


async def _answer(request: Request) -> bytes | None:
    caller = await Guard(Scope.PREDICT)(request)
    express: Express = request.app.state.express
    rows = plain_json.parse(await request.body(), express.limits)
    if not rows or len(rows) > _MOST_ROWS:
        return None
    named = request.path_params["name"], request.path_params["version"]
    if not (ready := await express.prepare(named, rows)):
        return None
    version, part = ready
    scored = predict(version, caller, Input([part], []), live=await live_request(request))
    return b"".join(as_json(version, scored, []))
