"""Doing once what many requests ask for at the same moment."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence, Sized
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")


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
