"""What routes are handed: the process's resources, the caller, and shared parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Header, Path, Query, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from safelabel.schemas.common import NAME_PATTERN, PRINTABLE, Id, ModelName, Paging, Scope
from safelabel.service import access
from safelabel.service.access import ANONYMOUS, Caller
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import look_up
from safelabel.settings import Settings
from safelabel.tables.limits import Limits

T = TypeVar("T")

PagingQuery = Annotated[Paging, Query()]
IdPath = Annotated[Id, Path(pattern=PRINTABLE)]
ModelPath = Annotated[ModelName, Path()]
VersionPath = Annotated[
    str,
    Path(pattern=NAME_PATTERN, description="A number, an alias or `latest`.", examples=["latest"]),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="A retry with the same key and body gets the first result, and adds nothing.",
    ),
]


@dataclass(frozen=True)
class Resources:
    settings: Settings
    db: Database
    stopping: Event = field(default_factory=Event)
    """Set when the server begins to shut down, so that requests stop waiting."""
    _probe_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(4))

    async def probe(self, check: Callable[[Database], T]) -> T:
        """In a thread that no other request can have taken."""
        return await to_thread.run_sync(check, self.db, limiter=self._probe_threads)


# These are async only because FastAPI would send a plain function to a thread.
async def _resources(request: Request) -> Resources:
    resources: Resources = request.app.state.resources
    return resources


ResourcesDep = Annotated[Resources, Depends(_resources)]


async def _limits(resources: ResourcesDep) -> Limits:
    return Limits.of(resources.settings)


LimitsDep = Annotated[Limits, Depends(_limits)]


async def _database(resources: ResourcesDep) -> Database:
    return resources.db


DatabaseDep = Annotated[Database, Depends(_database)]


class Guard(SecurityBase):
    """Demands one of `scopes`. Without any, GET and HEAD need `read`, and other methods `write`."""

    scheme_name = "apiKey"
    model = HTTPBearer(description="From ~/.safelabel/key, or from `safelabel keys create`.")

    def __init__(self, *scopes: Scope) -> None:
        self._scopes = scopes

    async def __call__(self, request: Request) -> Caller:
        resources: Resources = request.app.state.resources
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            caller = await look_up(access.authenticate, resources.db, secret.strip())
            if caller is None:
                raise access.unknown_key(resources.settings)
        else:
            access.admit_without_key(resources.settings, request.headers)
            caller = ANONYMOUS
        request.state.caller = caller
        caller.require(*self._scopes or [Scope.READ if request.method == "GET" else Scope.WRITE])
        return caller


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CallerDep = Annotated[Caller, Depends(_caller)]
