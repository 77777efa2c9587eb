"""The weight and risk of each row that a version was trained on.

Ranks run through the labeled rows and then the unlabeled, each by falling risk, and a row is
flagged if its risk passes a bar. So any filter leaves at most two runs of ranks, and a page is a
range of the primary key: it needs no other index, and costs the same at any depth. An erased row
leaves a gap.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from pydantic_core import to_json
from sqlalchemy import ColumnElement, Row, bindparam, select
from sqlalchemy.orm import Session

from safelabel.db.engine import Database
from safelabel.models.schemas import SampleAnswer, SampleFilter
from safelabel.models.service import find_version, require_published
from safelabel.models.tables import Sample, Version

FIELDS = tuple(SampleAnswer.model_fields)

_COLUMNS = [
    Sample.label.is_not(None) if name == "labeled" else getattr(Sample, name)
    for name in (*FIELDS, "rank")
]


def page_json(db: Database, name: str, reference: str, wanted: SampleFilter) -> bytes:
    """A `Page[SampleAnswer]`. Making an object of each row would take most of the time."""
    rows: list[Row[Any]] = []
    first = int(wanted.cursor or 0) + 1
    with db.read() as session:
        version = find_version(session, name, reference)
        for run in matching_runs(session, version, wanted):
            ahead = range(max(first, run.start), run.stop)
            rows += read_run(session, version, ahead, wanted.limit + 1 - len(rows))
    cursor = str(rows.pop().rank - 1) if len(rows) > wanted.limit else None
    items = list(map(dict, map(zip, repeat(FIELDS), rows)))  # A comprehension takes twice as long.
    return to_json({"items": items, "next": cursor})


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
    return runs


def read_run(session: Session, version: Version, ranks: range, limit: int) -> Sequence[Row[Any]]:
    """The `FIELDS` of each, and then its rank."""
    its = (Sample.version_id == version.id) & Sample.rank.between(ranks.start, ranks.stop - 1)
    query = select(*_COLUMNS).where(its).order_by(Sample.rank).limit(limit)
    rows = session.connection().execute(query).all()
    if len(rows) < min(len(ranks), limit):
        require_published(session, version.id)
    return rows


def _count_leading(
    session: Session, version: Version, run: range, holds: ColumnElement[bool]
) -> int:
    """Of a condition that holds up to some rank and never after it. A gap goes by the next row."""
    ahead = Sample.rank.between(bindparam("first"), run.stop - 1)
    probe = select(holds).where(Sample.version_id == version.id, ahead).order_by(Sample.rank)
    probe, ask = probe.limit(1), session.connection().scalar
    return bisect_left(run, True, key=lambda rank: not ask(probe, {"first": rank}))
