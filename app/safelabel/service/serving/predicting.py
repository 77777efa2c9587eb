"""Predicting for callers, whose rows count as traffic.

A call of a model costs about as much for a few rows as for one. So small requests that wait for the
same version are served in one go. None ever waits for company.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO, NamedTuple

from safelabel.errors import SafelabelError
from safelabel.model.answers import Answer, Policy, Scored
from safelabel.model.inputs import Input, from_file
from safelabel.schemas.common import AnswerFormat
from safelabel.schemas.predictions import PredictOptions
from safelabel.service.access import Caller
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import now
from safelabel.service.models.cache import LoadedVersion, ModelCache
from safelabel.service.models.versions import load_version
from safelabel.tables.limits import Limits

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    """Some rows of a request, with their answers."""

    version: LoadedVersion
    caller: str
    request_id: str
    at: datetime
    scored: Scored


@dataclass(frozen=True)
class Live:
    """A request that counts as traffic, as an evaluation does not."""

    caller: Caller
    request_id: str
    record: Callable[[Served], None]

    def answer(self, version: LoadedVersion, rows: Input, policy: Policy) -> Answer:
        who = self.caller.name
        context = {"model": version.name, "version": version.number, "caller": who}
        logger.debug("Predicting", extra=context | {"request_id": self.request_id})

        def recorded(scored: Scored) -> Scored:
            self.record(Served(version, who, self.request_id, now(), scored))
            return scored

        answer = version.answer(rows, policy)
        return replace(answer, scored=map(recorded, answer.scored))


class Asked(NamedTuple):
    file: IO[bytes]
    options: PredictOptions
    live: Live
    kind: AnswerFormat


Written = bytes | Iterator[bytes]
"""A short answer whole, or a long one as it is scored."""
_Waiting = list[tuple[Asked, asyncio.Future[Written | Exception]]]


class Batcher:
    def __init__(self, db: Database, cache: ModelCache, limits: Limits) -> None:
        self._db, self._cache, self._limits = db, cache, limits
        self._waiting: dict[object, _Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def __call__(self, name: str, version: str, asked: Asked, *, is_small: bool) -> Written:
        queue = (name, version) if is_small else object()
        if queue not in self._waiting:
            self._waiting[queue] = []
            self._tasks.add(task := asyncio.create_task(self._drain(queue, name, version)))
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[Written | Exception] = asyncio.get_running_loop().create_future()
        self._waiting[queue].append((asked, answer))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    async def _drain(self, queue: object, name: str, version: str) -> None:
        while batch := self._waiting[queue]:
            self._waiting[queue] = []
            outcomes = await asyncio.to_thread(self._serve, name, version, [a for a, _ in batch])
            for (_, answer), outcome in zip(batch, outcomes, strict=True):
                if not answer.cancelled():
                    answer.set_result(outcome)
        del self._waiting[queue]

    def _serve(
        self, name: str, reference: str, batch: Sequence[Asked]
    ) -> list[Written | Exception]:
        """A request that is refused does not spoil the others."""
        outcomes: dict[int, Written | Exception] = {}
        policies, inputs = {}, {}
        try:
            version = load_version(self._db, self._cache, name, reference)
            for at, asked in enumerate(batch):
                try:
                    policies[at] = version.policy(asked.options)
                    inputs[at] = from_file(
                        version.artifact, asked.file, asked.options, self._limits
                    )
                except SafelabelError as refusal:
                    outcomes[at] = refusal
            for at, rows in zip(inputs, version.scored_together([*inputs.values()]), strict=True):
                pieces = (
                    batch[at].live.answer(version, rows, policies[at]).written_as(batch[at].kind)
                )
                # Streaming would hand each piece of a short answer to a thread of its own.
                outcomes[at] = b"".join(pieces) if rows.is_short else pieces
        except Exception as error:
            return [outcomes.get(at, error) for at in range(len(batch))]
        return [outcomes[at] for at in range(len(batch))]
