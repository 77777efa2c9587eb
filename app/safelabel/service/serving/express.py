"""The commonest prediction, a few JSON rows for a loaded model, answered on the event loop.

Scoring such a request costs less than FastAPI's parameter handling and a hand-over to a thread.
Any other request, and any that would be refused, is passed to the route as usual.

Doing once what many requests ask for at the same moment.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fastapi import Request, Response
from fastapi.routing import APIRoute

from safelabel.learning.numerics.products import FEW_ROWS
from safelabel.model import plain_rows
from safelabel.model.answers import as_json
from safelabel.model.inputs import Input, Part, plain_part
from safelabel.schemas.common import NAME_PATTERN, Scope
from safelabel.service.http.dependencies import Guard, Resources, look_up
from safelabel.service.http.files import wanted_format
from safelabel.service.models.cache import LoadedVersion, ModelCache
from safelabel.service.models.versions import locate
from safelabel.service.serving.predicting import predict, scored_together
from safelabel.service.serving.routes import live_request
from safelabel.settings import MEGABYTE
from safelabel.tables.limits import Limits

# Past these, or with text to embed, scoring would keep other requests waiting.
_MOST_ROWS = 4
_LARGEST_MODEL = 32 * MEGABYTE

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")


class Express:
    """Requests that arrive together share one look for the version, and one call of its model."""

    def __init__(self, resources: Resources, models: ModelCache) -> None:
        self._db, self.limits, self._models = resources.db, Limits.of(resources.settings), models
        self.prepare = Gathering(self._prepare_all, most=FEW_ROWS)

    async def _prepare_all(
        self, named: tuple[str, str], requests: list[list[plain_rows.Row]]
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
        and 0 < int(headers.get("content-length", 0)) <= plain_rows.MOST_BYTES
        and wanted_format(request, None) == "json"
        and all(re.fullmatch(NAME_PATTERN, part) for part in request.path_params.values())
    )


async def _answer(request: Request) -> bytes | None:
    caller = await Guard(Scope.PREDICT)(request)
    express: Express = request.app.state.express
    rows = plain_rows.parse(await request.body(), express.limits)
    if not rows or len(rows) > _MOST_ROWS:
        return None
    named = request.path_params["name"], request.path_params["version"]
    if not (ready := await express.prepare(named, rows)):
        return None
    version, part = ready
    scored = predict(version, caller, Input([part], []), live=await live_request(request))
    return b"".join(as_json(version, scored, []))


@dataclass(frozen=True)
class _Group(Generic[Item, Result]):
    items: list[Item]
    results: asyncio.Task[Sequence[Result]]


class Gathering(Generic[Key, Item, Result]):
    """Items of one key that come in the same turn of the event loop go to one call of `work`.

    Nothing waits for company, and none joins work that has begun.
    """

    def __init__(
        self, work: Callable[[Key, list[Item]], Awaitable[Sequence[Result]]], most: int
    ) -> None:
        """The lengths of a call's items add up to `most` at most."""
        self._work, self._most = work, most
        self._open: dict[Key, _Group[Item, Result]] = {}

    async def __call__(self, key: Key, item: Item) -> Result:
        group = self._open.get(key)
        if not group or sum(map(len, group.items)) + len(item) > self._most:
            items: list[Item] = []
            group = self._open[key] = _Group(items, asyncio.create_task(self._run(key, items)))
        place = len(group.items)
        group.items.append(item)
        return (await asyncio.shield(group.results))[place]

    async def _run(self, key: Key, items: list[Item]) -> Sequence[Result]:
        self._open.pop(key, None)
        return await self._work(key, items)
