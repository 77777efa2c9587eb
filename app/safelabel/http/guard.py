"""The check that stands before every router that is not public."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from safelabel.access import policy, service
from safelabel.access.schemas import ANONYMOUS, Caller, Scope
from safelabel.http.dependencies import Resources, look_up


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
            caller = await look_up(service.authenticate, resources.db, secret.strip())
            if caller is None:
                raise policy.unknown_key(resources.settings)
        else:
            policy.admit_without_key(resources.settings, request.headers)
            caller = ANONYMOUS
        request.state.caller = caller
        caller.require(*self._scopes or [Scope.READ if request.method == "GET" else Scope.WRITE])
        return caller


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CallerDep = Annotated[Caller, Depends(_caller)]
