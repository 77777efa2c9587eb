"""Refusing a request that is past the limits of its kind, before anything is parsed.

FastAPI's own `max_body_size` answers in plain text, and does not say what the limit is.
"""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from safelabel.errors import TooLargeError
from safelabel.http.problems import failure, own_path, speaks_inference_protocol
from safelabel.json_size import JsonLimits
from safelabel.settings import MEGABYTE

_JSON_MB = 4
_JSON = JsonLimits(values=200_000, containers=50_000, fields=100_000)
_TENSORS_MB = 32
_MOST_PARAMETERS = 1_000
"""FastAPI goes through all of a query for each name in it."""


class RequestLimits:
    def __init__(self, app: ASGIApp, max_upload_mb: int) -> None:
        self._app, self._max_upload_mb = app, max_upload_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, json = 0, bytearray()

        async def receive_within_limit() -> Message:
            nonlocal received
            # Checked before reading too, which spares a client that awaits `100 Continue`.
            self._check_size(scope, int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(scope, received)
            if _takes_json(scope):
                json.extend(message.get("body", b""))
                if not message.get("more_body"):
                    _check_json(bytes(json))
            return message

        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif scope["query_string"].count(b"&") >= _MOST_PARAMETERS:
            detail = f"The query has over {_MOST_PARAMETERS:,} parameters."
            await failure(own_path(scope), 414, detail)(scope, receive, send)
        else:
            await self._app(scope, receive_within_limit, send)

    def _check_size(self, scope: Scope, size: int) -> None:
        # Tables are spooled to disk. The other kinds are parsed whole, in memory.
        if _takes_json(scope):
            megabytes, hint = _JSON_MB, "the limit for a request that is not a table"
        elif speaks_inference_protocol(own_path(scope)):
            megabytes, hint = _TENSORS_MB, "the limit for tensors. /v1 predicts larger tables"
        else:
            megabytes, hint = self._max_upload_mb, "the limit in SAFELABEL_MAX_UPLOAD_MB"
        if size > megabytes * MEGABYTE:
            raise HTTPException(413, f"The body is over {megabytes:,} MB, {hint}.")


def _takes_json(scope: Scope) -> bool:
    return bool(getattr(scope.get("route"), "body_field", None))


def _check_json(body: bytes) -> None:
    try:
        _JSON.check(body)
    except TooLargeError as error:
        # FastAPI would take any other error for a body that cannot be parsed.
        raise HTTPException(413, str(error)) from None
