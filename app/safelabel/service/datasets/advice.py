"""What we have advised people to label or to mend. Such labels are no random sample."""

from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Flag, Sample, Version


def remember_flags(db: Database, session: Session, version_id: int) -> None:
    flagged = (
        select(Version.dataset_id, Sample.id, Sample.label, Sample.risk)
        .join(Sample, (Sample.version_id == Version.id) & (Sample.rank <= Version.labeled))
        .where(Version.id == version_id, Version.dataset_id.is_not(None), Sample.flagged)
        .order_by(Sample.id)
    )
    insert = (sqlite if db.embedded else postgresql).insert(Flag)
    columns = ["dataset_id", "id", "label", "risk"]
    session.execute(insert.from_select(columns, flagged).on_conflict_do_nothing())
