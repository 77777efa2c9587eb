"""Answering HEAD wherever there is a GET, which FastAPI leaves to each route."""

from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class _BodyUnwantedError(Exception):
    """Stops a streamed answer, which could take minutes to make."""


class Head:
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
