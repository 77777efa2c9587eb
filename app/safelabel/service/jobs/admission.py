"""Whether a job can run, found without loading its rows: enough labels, and enough memory."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from safelabel.errors import InvalidInputError
from safelabel.features.screening import usable_columns
from safelabel.learning.method import Method, Streaming
from safelabel.model.keys import Keys
from safelabel.model.memory import Extent, estimate
from safelabel.model.pairs import placed
from safelabel.model.preparation import Table, require_usable
from safelabel.model.tasks import require_learnable
from safelabel.model.weak import offers_weak
from safelabel.schemas.datasets import Counts
from safelabel.service.datasets.advice import provenance_of
from safelabel.service.datasets.catalog import count
from safelabel.service.datasets.pairs import standing_pairs
from safelabel.service.datasets.snapshot import (
    Snapshot,
    load_first_rows,
    load_keys,
    load_keys_in_parts,
    load_values,
)
from safelabel.service.db.engine import Database
from safelabel.settings import MEGABYTE, Settings
from safelabel.tables.pairs import ENDS

_CGROUP_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By the name of the hierarchy, which version 2 leaves empty."""


def require_trainable(
    db: Database, snapshot: Snapshot, streaming: Streaming | None = None
) -> Extent:
    counts, dataset = count(db, snapshot), f"Dataset {snapshot.name!r}"
    if counts.rows == 0:
        cause = "Reviews have excluded them all." if counts.excluded else "Send it a batch first."
        raise InvalidInputError(f"{dataset} has no rows. {cause}")
    if not offers_weak(snapshot.table_schema):
        require_labels(snapshot, counts)
    # Nearly always the first rows show a usable column, and the rest need not be read.
    first, keys = load_first_rows(db, snapshot)
    still_there = first.take(keys.sources[keys.sources < len(first)])
    if not usable_columns(still_there, snapshot.table_schema.features)[0]:
        values = load_values(db, snapshot, keys_to_fit(db, snapshot, streaming, seed=0))
        require_usable(values, snapshot.table_schema, snapshot.name)
    return Extent.of(
        snapshot.table_schema,
        counts,
        keys,
        first,
        streaming,
        stored_rows=snapshot.stored_rows,
        votes=snapshot.last_annotation,
        pairs=snapshot.last_pair,
    )


def require_labels(snapshot: Snapshot, counts: Counts) -> None:
    """Enough to learn from by themselves."""
    schema, column = snapshot.table_schema, snapshot.table_schema.label_column
    if counts.labeled == 0:
        fault = f"has no labels in its label column, {column!r}, and no annotations."
        fault += " If another column has them, name that as `label_column` (--label-column)."
        if offers_weak(schema):
            fault += " Only the method `auto` learns from weak supervision."
        elif schema.declared_classes:
            fault += " Class names can stand in for labels only where a column is of type `text`."
        raise InvalidInputError(f"Dataset {snapshot.name!r} {fault}")
    require_learnable(schema.task, counts, snapshot.name, column)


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
    return _lowest(_of_setting(settings), machine, limit_of_cgroup(Path("/"))) or machine


def limit_of_cgroup(root: Path) -> MemoryLimit | None:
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


def table_of(db: Database, snapshot: Snapshot, keys: Keys) -> Table:
    load, provenance = partial(load_values, db, snapshot, keys), provenance_of(db, snapshot, keys)
    pairs = placed(standing_pairs(db, snapshot), keys.ids)
    return Table(
        snapshot.name, snapshot.table_schema, keys, load, provenance=provenance, pairs=pairs
    )


def keys_to_fit(db: Database, snapshot: Snapshot, streaming: Streaming | None, seed: int) -> Keys:
    """Every labeled or paired row, and of more others than the method can use, a random share."""
    n_unlabeled = count(db, snapshot).unlabeled
    if not streaming or n_unlabeled <= streaming.most_unlabeled:
        return load_keys(db, snapshot)
    rng, pairs = np.random.default_rng(seed), standing_pairs(db, snapshot)
    ids = [row for end in ENDS for row in pairs[end].to_pylist()]
    for part in load_keys_in_parts(db, snapshot):
        is_drawn = np.array(part.labels.is_valid())
        is_drawn[~is_drawn] = (
            rng.random(part.labels.null_count) < streaming.most_unlabeled / n_unlabeled
        )
        ids += part.ids.filter(is_drawn).to_pylist()
    return replace(load_keys(db, snapshot, only=set(ids)), is_sample=True)
