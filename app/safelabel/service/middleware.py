"""What every request passes through: a proxy's prefix, its id and log line, and HEAD as GET."""

import logging
import re
import secrets
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from safelabel.service.http.problems import failure, own_path
from safelabel.service.metrics import Metrics

logger = logging.getLogger(__name__)
_USABLE_ID = re.compile(r"[A-Za-z0-9._=-]{1,128}")
_LOGGED_PARAMETERS = {"name", "version", "alias", "job_id", "batch_id", "number"}


class _BodyUnwantedError(Exception):
    """Stops a streamed answer, which could take minutes to make."""


class Head:
    """Answers HEAD wherever there is a GET, which FastAPI leaves to each route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            await self._app(scope, receive, send)
            return

        async def send_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                await send(message)
                await send({"type": "http.response.body"})
            elif message.get("more_body"):
                raise _BodyUnwantedError

        as_get = {**scope, "method": "GET"}
        with suppress(_BodyUnwantedError):
            await self._app(as_get, receive, send_headers)
        scope["route"] = as_get.get("route")


class Prefix:
    """Some proxies strip the prefix and some do not. Routing wants it there, so it is put back."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._prefix:
            scope["root_path"] = self._prefix
            if not f"{scope['path']}/".startswith(f"{self._prefix}/"):
                scope["path"] = self._prefix + scope["path"]
                scope["raw_path"] = self._prefix.encode() + scope["raw_path"]

        async def send_without_origin(message: Message) -> None:
            # Only the client knows the scheme and host by which it reached us.
            if message.get("status") == 307:
                headers = MutableHeaders(scope=message)
                target = urlsplit(headers["location"])
                headers["location"] = target._replace(scheme="", netloc="").geturl()
            await send(message)

        await self._app(scope, receive, send_without_origin)


class Tracing:
    """Gives every request an id, a log line and a place in the metrics."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _USABLE_ID.fullmatch(offered) else secrets.token_hex(8)
        bind_contextvars(request_id=request_id)
        scope.setdefault("state", {})["request_id"] = request_id

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            if status:
                # Half an answer has gone out. Only a broken connection can tell the client.
                raise
            logger.exception("The request failed")
            detail = f"The service failed. Its log has the cause under request {request_id}."
            await failure(own_path(scope), 500, detail)(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method, path, route = scope["method"], own_path(scope), scope.get("route")
        # Labels come from our routes alone, so that no client can multiply the series.
        if ("GET" if method == "HEAD" else method) in getattr(route, "methods", ()):
            self._metrics.observe(method, route.path, status, seconds)  # type: ignore[union-attr]
        else:
            self._metrics.observe("other", "other", status, seconds)
        is_probe = status == 200 and (path == "/metrics" or "/health/" in path)
        caller = scope.get("state", {}).get("caller")
        logger.log(
            logging.DEBUG if is_probe else logging.INFO,
            "Request",
            extra={
                "method": method,
                "path": _loggable_path(scope, status),
                "status": status,
                "ms": round(1000 * seconds, 1),
                "caller": caller and caller.name,
            },
        )


def _loggable_path(scope: Scope, status: int) -> str | None:
    """Built from the route, since a path may hold a row's id, which would outlive its erasure."""
    if not (template := getattr(scope.get("route"), "path_format", None)):
        is_our_file = status in (200, 304)
        return str(scope["path"]) if is_our_file else None
    known = {k: v for k, v in scope.get("path_params", {}).items() if k in _LOGGED_PARAMETERS}
    return re.sub(r"{(\w+)}", lambda step: str(known.get(step[1], step[0])), template)
