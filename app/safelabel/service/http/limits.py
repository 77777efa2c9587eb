"""Limits on requests: on their size, before anything is parsed, and on how many heavy ones run.

A heavy request needs a slot, so that light ones and the probes always find the interpreter free.
It holds the slot only while it works, and never while it waits for its client. Each kind of work
has a lane of its own, so that no upload holds up a prediction.
"""

import asyncio
from typing import Literal, get_args

from fastapi import Depends, Request
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from safelabel.errors import TooLargeError
from safelabel.service.http.problems import failure, own_path, speaks_inference_protocol
from safelabel.settings import MEGABYTE
from safelabel.tables.limits import JsonLimits

_JSON_MB = 4

_TENSORS_MB = 32
_MOST_PARAMETERS = 1_000
"""FastAPI goes through all of a query for each name in it."""

Lane = Literal["sending", "predicting", "reading"]
AT_ONCE = 2
"""In each lane. Threads share one interpreter, so more would gain nothing and hold more memory."""
_LIGHT_BYTES = 2**16
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"PAR1")
"""The marks of gzip, zip and Parquet, in which a few bytes can stand for many."""


_JSON = JsonLimits(values=200_000, containers=50_000, fields=100_000)


class RequestLimits:
    """FastAPI's own `max_body_size` answers in plain text, and does not say what the limit is."""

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


class ConcurrencyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._lanes = {lane: asyncio.Semaphore(AT_ONCE) for lane in get_args(Lane)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        slot = scope.setdefault("state", {})["slot"] = _Slot(self._lanes, scope, receive, send)
        try:
            await self._app(scope, slot.receive, slot.send)
        finally:
            slot.give_way()


class _Slot:
    def __init__(
        self, lanes: dict[Lane, asyncio.Semaphore], scope: Scope, receive: Receive, send: Send
    ) -> None:
        self._lanes, self._scope, self._receive, self._send = lanes, scope, receive, send
        self.held: asyncio.Semaphore | None = None
        self._start = b""

    async def take(self, lane: Lane) -> None:
        """The whole body must have been read. A client that leaves meanwhile is not served."""
        if self.held:
            return
        must_wait = self._lanes[lane].locked()
        await self._hold(self._lanes[lane])
        if must_wait and await Request(self._scope, self._receive).is_disconnected():
            raise ClientDisconnect

    def give_way(self) -> asyncio.Semaphore | None:
        held, self.held = self.held, None
        if held:
            held.release()
        return held

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request":
            self._start += message.get("body", b"")[: _LIGHT_BYTES + 1 - len(self._start)]
            if not message.get("more_body") and _is_heavy(self._start):
                predicts = self._scope["path"].endswith(("/predict", "/infer"))
                await self.take("predicting" if predicts else "sending")
        return message

    async def send(self, message: Message) -> None:
        if message["type"] != "http.response.body":
            await self._send(message)
            return
        lane = self.give_way()
        await self._send(message)
        if lane and message.get("more_body"):
            await self._hold(lane)

    async def _hold(self, lane: asyncio.Semaphore) -> None:
        await lane.acquire()
        self.held = lane


def _is_heavy(start: bytes) -> bool:
    # In a multipart body, the file does not come first.
    return len(start) > _LIGHT_BYTES or any(mark in start for mark in _PACKED)


def holds_slot(request: Request) -> bool:
    """Whether its body, once read, has turned out heavy."""
    return request.state.slot.held is not None


async def take_slot(request: Request) -> None:
    await request.state.slot.take("reading")


HEAVY = Depends(take_slot)
"""For a route without a table in its body that may go through a whole dataset or version."""
