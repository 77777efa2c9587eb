"""Gives every request an id, a log line and a place in the metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from safelabel.http.problems import failure, own_path
from safelabel.server.metrics import Metrics

logger = logging.getLogger(__name__)

_USABLE_ID = re.compile(r"[A-Za-z0-9._=-]{1,128}")
_LOGGED_PARAMETERS = {"name", "version", "alias", "job_id", "batch_id", "number"}


class Tracing:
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
