"""Counts of a version's recent traffic, which all API processes add to. They hold no row."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from threading import Lock

import numpy as np
import pyarrow as pa
from cachetools import TTLCache, cached
from sqlalchemy import delete, insert, select

from safelabel.db.engine import Database
from safelabel.learning.numerics.arrays import Ints
from safelabel.models.reference import Reference
from safelabel.models.stored import archive
from safelabel.models.tables import Tally, Version
from safelabel.predictions.service import Served

WINDOW = 500
"""The rows that count as recent. A request is never split, so there may be more."""
_MERGED_ROWS = 25
"""Small requests share a tally of up to this many rows."""
_KEPT_SECONDS = 10


@dataclass(frozen=True)
class Traffic:
    rows: int
    counts: Ints
    since: datetime | None
    until: datetime | None


_references: TTLCache[object, Reference | None] = TTLCache(64, _KEPT_SECONDS)
_references_lock = Lock()


def drop_old_references() -> None:
    """So that a deleted version's does not stay in memory."""
    with _references_lock:
        _references.expire()


@cached(_references, lock=_references_lock)
def reference_of(db: Database, version_id: int) -> Reference | None:
    """A version's id is never used again, so an entry cannot go stale."""
    with db.read() as session:
        stored = session.scalar(select(Version.reference).filter_by(id=version_id))
    return archive.read(Reference, stored) if stored else None


def append(db: Database, parts: Sequence[Served], values: pa.Table) -> None:
    version_id = parts[0].version.version_id
    if not (reference := reference_of(db, version_id)):
        return
    predictions = [each.scored.prediction for each in parts]
    bins = reference.bins(
        values,
        np.concatenate([each.probabilities for each in predictions]).argmax(axis=1),
        np.concatenate([each.novelty for each in predictions if each.novelty is not None]),
    )
    tallies = [
        {
            "version_id": version_id,
            "counted_at": last.at,
            "request_id": last.request_id if len(last.cells) == len(bins[rows]) else None,
            "rows": len(bins[rows]),
            "counts": _packed(np.bincount(bins[rows].ravel(), minlength=reference.starts[-1])),
        }
        for rows, last in _merged(parts)
    ]
    its = Tally.version_id == version_id
    stale = select(Tally.number).where(its).order_by(Tally.number.desc()).offset(WINDOW).limit(1)
    with db.write() as session:
        session.execute(insert(Tally), tallies)
        session.execute(delete(Tally).where(its, Tally.number <= stale.scalar_subquery()))


def recent(db: Database, version_id: int, reference: Reference) -> Traffic:
    taken: list[Tally] = []
    rows, counts = 0, np.zeros(reference.starts[-1], np.int64)
    with db.read() as session:
        newest_first = select(Tally).filter_by(version_id=version_id).order_by(Tally.number.desc())
        tallies = session.scalars(newest_first).all()
    for tally in tallies:
        # A long file comes in parts, and may be sorted, so its last part is no fair sample.
        goes_on = bool(taken) and tally.request_id is not None
        if rows < WINDOW or (goes_on and tally.request_id == taken[-1].request_id):
            taken.append(tally)
            rows += tally.rows
            counts += np.frombuffer(zlib.decompress(tally.counts), "<i4")
    moments = [tally.counted_at for tally in taken]
    return Traffic(rows, counts, min(moments, default=None), max(moments, default=None))


def _merged(parts: Sequence[Served]) -> Iterator[tuple[slice, Served]]:
    """The rows of each tally, and the last part in it."""
    start = stop = 0
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        stop += len(part.cells)
        if not following or stop - start + len(following.cells) > _MERGED_ROWS:
            yield slice(start, stop), part
            start = stop


def _packed(counts: Ints) -> bytes:
    return zlib.compress(counts.astype("<i4").tobytes(), level=1)
