"""Refusing a body as soon as its declared or actual size passes the limit of its kind.

FastAPI's own `max_body_size` answers in plain text, and does not say what the limit is.
"""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from safelabel.http.problems import own_path, speaks_inference_protocol
from safelabel.settings import MEGABYTE

_JSON_MB = 4
_TENSORS_MB = 32


class BodyLimit:
    def __init__(self, app: ASGIApp, max_upload_mb: int) -> None:
        self._app, self._max_upload_mb = app, max_upload_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            # Checked before reading too, which spares a client that awaits `100 Continue`.
            self._check(scope, int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(scope, received)
            return message

        await self._app(scope, receive_within_limit if scope["type"] == "http" else receive, send)

    def _check(self, scope: Scope, size: int) -> None:
        # Tables are spooled to disk. The other kinds are parsed whole, in memory.
        if getattr(scope.get("route"), "body_field", None):
            megabytes, hint = _JSON_MB, "the limit for a request that is not a table"
        elif speaks_inference_protocol(own_path(scope)):
            megabytes, hint = _TENSORS_MB, "the limit for tensors. /v1 predicts larger tables"
        else:
            megabytes, hint = self._max_upload_mb, "the limit in SAFELABEL_MAX_UPLOAD_MB"
        if size > megabytes * MEGABYTE:
            raise HTTPException(413, f"The body is over {megabytes:,} MB, {hint}.")
