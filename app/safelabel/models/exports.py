"""All of a version's samples that pass a filter, as one CSV or Parquet file."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from sqlalchemy import Row

from safelabel.db.engine import Database
from safelabel.models import sample_search
from safelabel.models.samples import FIELDS, matching_runs, read_ranks, read_run
from safelabel.models.schemas import SampleFilter
from safelabel.models.service import find_version
from safelabel.models.tables import Version
from safelabel.tabular.export import FileFormat, export

_Rows = Sequence[Row[Any]]

_ROWS_AT_ONCE = 20_000
_COLUMNS = {
    "id": pa.string(),
    "labeled": pa.bool_(),
    "label": pa.string(),
    "predicted": pa.string(),
    "baseline": pa.string(),
    "weight": pa.float64(),
    "residual": pa.float64(),
    "risk": pa.float64(),
    "flagged": pa.bool_(),
    "suggested": pa.string(),
    "checkable": pa.bool_(),
    "confirmed": pa.bool_(),
    "confidence": pa.float64(),
    "novelty": pa.float64(),
}
CSV_EXAMPLE = f"""{",".join(_COLUMNS)}
w017,true,barbera,barolo,barolo,0.38,1.31,0.97,true,barolo,true,false,0.96,0.41
"""


def export_samples(
    db: Database, name: str, reference: str, wanted: SampleFilter, kind: FileFormat
) -> Iterator[bytes]:
    with db.read() as session:
        version = find_version(session, name, reference)
        runs = matching_runs(session, version, wanted)
    pages = (
        _pages_at(db, version, sample_search.find(db, version, runs, wanted))
        if sample_search.is_needed(wanted)
        else _pages_of_runs(db, version, runs)
    )
    return export(pa.schema(_COLUMNS), (_as_table(rows) for rows in pages if rows), kind)


def _pages_of_runs(db: Database, version: Version, runs: list[range]) -> Iterator[_Rows]:
    """Each in its own transaction, since a slow client must not hold one open."""
    for run in runs:
        for start in range(0, len(run), _ROWS_AT_ONCE):
            with db.read() as session:
                rows = read_run(session, version, run[start : start + _ROWS_AT_ONCE], _ROWS_AT_ONCE)
            yield rows


def _pages_at(db: Database, version: Version, ranks: sample_search.Ranks) -> Iterator[_Rows]:
    for start in range(0, len(ranks), _ROWS_AT_ONCE):
        with db.read() as session:
            rows = read_ranks(session, version, ranks[start : start + _ROWS_AT_ONCE].tolist())
        yield rows


def _as_table(rows: _Rows) -> pa.Table:
    cells = dict(zip(FIELDS, zip(*rows, strict=True), strict=False))
    return pa.table(cells, schema=pa.schema(_COLUMNS))
