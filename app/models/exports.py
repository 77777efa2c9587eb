"""All of a version's samples that pass a filter, as one CSV or Parquet file."""

from collections.abc import Iterator

import pyarrow as pa

from app.db.engine import Database
from app.errors import NotFoundError
from app.models.samples import matching
from app.models.schemas import SampleFilter
from app.models.service import find_version
from app.models.tables import Sample, Version
from app.tabular.export import FileFormat, export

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
}
CSV_EXAMPLE = (
    f"{','.join(_COLUMNS)}\nw017,true,barbera,barolo,barolo,0.38,1.31,0.97,true,barolo,true,false\n"
)


def export_samples(
    db: Database, name: str, reference: str, wanted: SampleFilter, kind: FileFormat
) -> Iterator[bytes]:
    with db.read() as session:
        version = find_version(session, name, reference)
    return export(pa.schema(_COLUMNS), _pages(db, version, wanted), kind)


def _pages(db: Database, version: Version, wanted: SampleFilter) -> Iterator[pa.Table]:
    """Each in its own transaction, since a slow client must not hold one open."""
    columns = [
        Sample.label.is_not(None) if name == "labeled" else getattr(Sample, name)
        for name in _COLUMNS
    ]
    query = matching(version, wanted).with_only_columns(Sample.rank, *columns)
    last_rank = 0
    while True:
        page = query.where(Sample.rank > last_rank).order_by(Sample.rank).limit(_ROWS_AT_ONCE)
        with db.read() as session:
            rows = session.connection().execute(page).all()
            # The error breaks off the transfer, where an early end would pass for the whole file.
            if (now := session.get(Version, version.id)) is None or now.number is None:
                raise NotFoundError("The version was deleted while its samples were being sent.")
        if not rows:
            return
        ranks, *cells = zip(*rows, strict=True)
        last_rank = ranks[-1]
        yield pa.table(cells, schema=pa.schema(_COLUMNS))
