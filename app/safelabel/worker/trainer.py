"""The worker's handle on its fitting process, which is kept warm between jobs."""

import os
import select
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, cast

import psutil
from pydantic import BaseModel

from safelabel.jobs.attempts import Attempt
from safelabel.processes import SLEEPING_THREADS, child_command, child_environment

_NICER_BY = 3
"""Enough for the API to go first. Beside a busy program, a fit still gets a third of a core."""


class Outcome(BaseModel):
    kind: Literal["ended", "failed", "interrupted"]
    """An interrupted attempt is worth another; a failed one is not."""
    reason: str = ""


class Trainer:
    def __init__(self) -> None:
        # A child is killed when the thread that started it ends, so one lasting thread starts all.
        self._starter = ThreadPoolExecutor(1, "trainer-starter")
        self._process = self._starter.submit(_spawn).result()

    def assign(self, attempt: Attempt) -> None:
        if self._process.poll() is not None:
            self.restart()
        with suppress(BrokenPipeError):
            cast(IO[bytes], self._process.stdin).write(
                f"{attempt.job_id} {attempt.number} {attempt.step_id} {attempt.turn}\n".encode()
            )

    def outcome(self, wait: float) -> Outcome | None:
        answers = cast(IO[bytes], self._process.stdout)
        if not select.select([answers], [], [], wait)[0]:
            return None
        if line := answers.readline():
            return Outcome.model_validate_json(line)
        return Outcome(kind="interrupted", reason=_describe_death(self._process.wait()))

    def memory(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def restart(self) -> None:
        self.kill()
        self._process = self._starter.submit(_spawn).result()

    def kill(self) -> None:
        with self._process:
            self._process.kill()


def _spawn() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        child_command("safelabel.worker.child"),
        env=SLEEPING_THREADS | child_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    # Fitting yields the processor to the API, and is the first to go when memory runs out.
    with suppress(OSError, psutil.Error):
        psutil.Process(process.pid).nice(os.nice(0) + _NICER_BY)
        Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
    return process


def _describe_death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, which usually means that the machine ran out of memory"
    if code < 0:
        return f"its process crashed ({signal.strsignal(-code)})"
    return f"its process exited with status {code}"
