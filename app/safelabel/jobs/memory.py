"""The memory that a job will need, and the memory that there is for it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from safelabel.jobs.extent import Extent
from safelabel.learning import votes
from safelabel.learning.audit import discovery
from safelabel.learning.auto import memory as auto
from safelabel.learning.contract import Method
from safelabel.settings import MEGABYTE, Settings

_PROCESS_BYTES = 300 * MEGABYTE
"""The fitting process with its libraries, before it has any rows."""
_SAMPLE_BYTES = 200
"""A row's weight, risk and classes on their way to the database."""
_VOTE_BYTES = 700
"""A vote on its way from the database."""
_CGROUP_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By the name of the hierarchy, which version 2 leaves empty."""


def estimate(method: Method[Any], extent: Extent) -> int:
    """The peak bytes of the fitting process, which loads, then fits, then saves."""
    size = extent.size
    saving = size.rows * (_SAMPLE_BYTES + 4 * 8 * size.classes) + 2 * extent.key_bytes
    saving += discovery.peak_bytes(size)
    throughout = _PROCESS_BYTES + extent.key_bytes + extent.feature_bytes
    throughout += _VOTE_BYTES * extent.votes
    stages = (_weighing_bytes(extent), method.memory(size), saving)
    if method.takes_extras:
        return throughout + extent.table_bytes + max(stages)
    return throughout + max(extent.table_bytes, *stages)


def _weighing_bytes(extent: Extent) -> int:
    """Whatever the method, votes are weighed with the help of `auto`'s twin."""
    if not extent.votes:
        return 0
    size = extent.size
    twin = auto.peak_memory(replace(size, rows=size.labels))
    return max(twin, votes.peak_bytes(extent.votes, size.labels, size.classes))


@dataclass(frozen=True)
class MemoryLimit:
    max_bytes: int
    source: str
    """What sets it, to go before the amount in a sentence."""
    remedy: str

    def why_exceeded(self, method: Method[Any], extent: Extent) -> str | None:
        if (needed := estimate(method, extent)) <= self.max_bytes:
            return None
        size, voted = extent.size, f" with {extent.votes:,} votes" if extent.votes else ""
        return (
            f"Method {method.name!r} needs an estimated {needed // MEGABYTE:,} MB of memory for "
            f"{extent.counts.rows:,} rows, {size.features:,} features, {size.labels:,} labels"
            f"{voted} and {size.classes:,} classes, and {self.source} "
            f"{self.max_bytes // MEGABYTE:,} MB. {self.remedy}, or train on fewer rows, columns or "
            "labels."
        )


def limit_known_to_api(settings: Settings) -> MemoryLimit | None:
    """Only SQLite ties the workers to this machine, and they may still be in other containers."""
    shared_machine = None if settings.database_url else _of_machine()
    return _lowest(_of_setting(settings), shared_machine)


def limit_of_worker(settings: Settings) -> MemoryLimit:
    machine = _of_machine()
    return _lowest(_of_setting(settings), machine, of_cgroup(Path("/"))) or machine


def of_cgroup(root: Path) -> MemoryLimit | None:
    """The lowest limit on this process's control group and those above it."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, hierarchy, group = line.split(":", 2)
            if name := _CGROUP_FILES.get(hierarchy):
                mount, own = root / "sys/fs/cgroup" / hierarchy, Path(group.lstrip("/"))
                limits += [_read_limit(mount / folder / name) for folder in (own, *own.parents)]
    return _lowest(*limits)


def _read_limit(file: Path) -> MemoryLimit | None:
    with suppress(OSError, ValueError):  # It is not mounted here, or it says "max".
        return MemoryLimit(int(file.read_text()), "the worker's container has", "Give it more")
    return None


def _of_setting(settings: Settings) -> MemoryLimit | None:
    if (megabytes := settings.job_memory_mb) is None:
        return None
    return MemoryLimit(megabytes * MEGABYTE, "SAFELABEL_JOB_MEMORY_MB allows", "Raise it")


def _of_machine() -> MemoryLimit:
    total = psutil.virtual_memory().total
    return MemoryLimit(total, "the worker's machine has", "Use a larger one")


def _lowest(*limits: MemoryLimit | None) -> MemoryLimit | None:
    return min(filter(None, limits), key=lambda limit: limit.max_bytes, default=None)
