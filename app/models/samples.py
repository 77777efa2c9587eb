"""The weight and risk of each row that a version was trained on."""

from sqlalchemy import Select, select

from app.db.engine import Database
from app.db.paging import paginate
from app.models.schemas import SampleAnswer, SampleFilter
from app.models.service import find_version
from app.models.tables import Sample, Version
from app.schemas import Page


def list_all(db: Database, name: str, reference: str, wanted: SampleFilter) -> Page[SampleAnswer]:
    with db.read() as session:
        query = matching(find_version(session, name, reference), wanted)
        return paginate(session, query, Sample.rank, wanted, SampleAnswer.model_validate)


def matching(version: Version, wanted: SampleFilter) -> Select[Sample]:
    query = select(Sample).where(Sample.version_id == version.id)
    if wanted.labeled is not None:
        # Labeled rows rank first, so this is a range of the primary key.
        last = version.labeled
        query = query.where(Sample.rank <= last if wanted.labeled else Sample.rank > last)
    if wanted.flagged is not None:
        query = query.where(Sample.flagged == wanted.flagged)
    if wanted.min_risk is not None:
        query = query.where(Sample.risk >= wanted.min_risk)
    return query
