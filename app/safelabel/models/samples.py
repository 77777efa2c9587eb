"""The weight and risk of each row that a version was trained on.

Ranks run through the labeled rows and then the unlabeled, each by falling risk, and a row is
flagged if its risk passes a bar. So any filter leaves at most two runs of ranks, and a page is a
range of the primary key: it needs no other index, and costs the same at any depth. An erased row
leaves a gap, and a row named by its id is a run of one. Other filters and orders need a
`sample_search`.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import repeat
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Row, bindparam, func, select
from sqlalchemy.orm import Session

from safelabel.db.engine import Database
from safelabel.db.lookup import among
from safelabel.models import row_values, sample_search
from safelabel.models.schemas import SampleAnswer, SampleFilter
from safelabel.models.service import find_version, require_published
from safelabel.models.tables import Sample, Version
from safelabel.schemas import Paging

FIELDS = tuple(SampleAnswer.model_fields)

_COLUMNS = [
    Sample.label.is_not(None) if name == "labeled" else getattr(Sample, name)
    for name in (*FIELDS, "source", "rank")
]


class _Page(NamedTuple):
    rows: list[Row[Any]]
    next: str | None
    total: int


def page_json(db: Database, name: str, reference: str, wanted: SampleFilter) -> bytes:
    """A `SamplePage`. Making an object of each row would take most of the time."""
    with db.read() as session:
        version = find_version(session, name, reference)
        runs = matching_runs(session, version, wanted)
    read = _page_of_search if sample_search.is_needed(wanted) else _page_of_runs
    rows, cursor, total = read(db, version, runs, wanted)
    items = list(map(dict, map(zip, repeat(FIELDS), rows)))  # A comprehension takes twice as long.
    if wanted.values:
        snapshot = row_values.snapshot_of(db, version)
        shown = row_values.read(db, snapshot, [row.source for row in rows])
        items = [item | row._asdict() for item, row in zip(items, shown, strict=True)]
    return to_json({"items": items, "next": cursor, "total": total})


def matching_runs(session: Session, version: Version, wanted: SampleFilter) -> list[range]:
    """The ranks that pass the filter, in order."""
    ranks = range(1, version.report["rows"] + 1)
    runs = []
    for labeled, run in ((True, ranks[: version.labeled]), (False, ranks[version.labeled :])):
        if wanted.labeled not in (None, labeled):
            continue
        if wanted.min_risk is not None:
            run = run[: _count_leading(session, version, run, Sample.risk >= wanted.min_risk)]
        if wanted.flagged is not None:
            n_flagged = _count_leading(session, version, run, Sample.flagged.is_(True))
            run = run[:n_flagged] if wanted.flagged else run[n_flagged:]
        runs.append(run)
    if not wanted.id:
        return runs
    named = select(Sample.rank).where(Sample.version_id == version.id, Sample.id.in_(wanted.id))
    found = sorted(session.scalars(named))
    return [range(rank, rank + 1) for rank in found if any(rank in run for run in runs)]


def read_run(session: Session, version: Version, ranks: range, limit: int) -> Sequence[Row[Any]]:
    """The `FIELDS` of each, and then its source and rank."""
    query = select(*_COLUMNS).where(version.samples_in(ranks)).order_by(Sample.rank).limit(limit)
    rows = session.connection().execute(query).all()
    if len(rows) < min(len(ranks), limit):
        require_published(session, version.id)
    return rows


def read_ranks(session: Session, version: Version, ranks: list[int]) -> list[Row[Any]]:
    """As `read_run`, in the order given."""
    its = select(*_COLUMNS).where(Sample.version_id == version.id)
    found = {row.rank: row for part in among(session, its, Sample.rank, ranks) for row in part}
    if len(found) < len(ranks):
        require_published(session, version.id)
    return [found[rank] for rank in ranks if rank in found]


def _page_of_runs(db: Database, version: Version, runs: list[range], paging: Paging) -> _Page:
    rows: list[Row[Any]] = []
    first = int(paging.cursor or 0) + 1
    with db.read() as session:
        for run in runs:
            ahead = range(max(first, run.start), run.stop)
            rows += read_run(session, version, ahead, paging.limit + 1 - len(rows))
        total = sum(_count(session, version, run) for run in runs)
    return _Page(rows, str(rows.pop().rank - 1) if len(rows) > paging.limit else None, total)


def _page_of_search(
    db: Database, version: Version, runs: list[range], wanted: SampleFilter
) -> _Page:
    ranks = sample_search.find(db, version, runs, wanted)
    stop = (start := int(wanted.cursor or 0)) + wanted.limit
    with db.read() as session:
        rows = read_ranks(session, version, ranks[start:stop].tolist())
    return _Page(rows, str(stop) if stop < len(ranks) else None, len(ranks))


@cached(LRUCache(1_024), key=lambda _, version, run: (version.samples_key, run), lock=Lock())
def _count(session: Session, version: Version, run: range) -> int:
    if not version.erased_rows:
        return len(run)
    return session.execute(select(func.count()).where(version.samples_in(run))).scalar_one()


def _count_leading(
    session: Session, version: Version, run: range, holds: ColumnElement[bool]
) -> int:
    """Of a condition that holds up to some rank and never after it. A gap goes by the next row."""
    ahead = Sample.rank.between(bindparam("first"), run.stop - 1)
    probe = select(holds).where(Sample.version_id == version.id, ahead).order_by(Sample.rank)
    probe, ask = probe.limit(1), session.connection().scalar
    return bisect_left(run, True, key=lambda rank: not ask(probe, {"first": rank}))
