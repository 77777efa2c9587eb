"""Heavy requests take turns, so that light ones and the probes always find the interpreter free.

A request holds its turn only while it works, and never while it waits for its client. Each kind of
work has a lane of its own, so that no upload holds up a prediction.
"""

import asyncio
from typing import Literal, get_args

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Lane = Literal["sending", "predicting", "reading"]

AT_ONCE = 2
"""In each lane. Threads share one interpreter, so more would gain nothing and hold more memory."""

_LIGHT_BYTES = 2**16
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"PAR1")
"""The marks of gzip, zip and Parquet, in which a few bytes can stand for many."""


class Turns:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._lanes = {lane: asyncio.Semaphore(AT_ONCE) for lane in get_args(Lane)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        turn = scope.setdefault("state", {})["turn"] = _Turn(self._lanes, scope, receive, send)
        try:
            await self._app(scope, turn.receive, turn.send)
        finally:
            turn.give_way()


class _Turn:
    def __init__(
        self, lanes: dict[Lane, asyncio.Semaphore], scope: Scope, receive: Receive, send: Send
    ) -> None:
        self._lanes, self._scope, self._receive, self._send = lanes, scope, receive, send
        self._held: asyncio.Semaphore | None = None
        self._start = b""

    async def take(self, lane: Lane) -> None:
        """The whole body must have been read. A client that leaves meanwhile is not served."""
        if self._held:
            return
        must_wait = self._lanes[lane].locked()
        await self._hold(self._lanes[lane])
        if must_wait and await Request(self._scope, self._receive).is_disconnected():
            raise ClientDisconnect

    def give_way(self) -> asyncio.Semaphore | None:
        held, self._held = self._held, None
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
        self._held = lane


def _is_heavy(start: bytes) -> bool:
    # In a multipart body, the file does not come first.
    return len(start) > _LIGHT_BYTES or any(mark in start for mark in _PACKED)


async def take_turn(request: Request) -> None:
    await request.state.turn.take("reading")


HEAVY = Depends(take_turn)
"""For a route without a table in its body that may go through a whole dataset or version."""
