"""The rows that we proposed for labeling. A later version says that they are no random sample."""

import logging

from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError

from safelabel.datasets.tables import AdvisedRow
from safelabel.db.engine import Database
from safelabel.db.space import is_database_full

logger = logging.getLogger(__name__)


def remember(db: Database, dataset_id: int, ids: list[str]) -> None:
    # In order, or two requests could each wait for the other's rows.
    if rows := [{"dataset_id": dataset_id, "id": row} for row in sorted(ids)]:
        insert = (sqlite if db.embedded else postgresql).insert(AdvisedRow)
        try:
            with db.write() as session:
                session.execute(insert.on_conflict_do_nothing(), rows)
        except OperationalError as error:
            if not is_database_full(error):
                raise
            logger.warning("The disk is full, so %s proposed rows went unrecorded", len(rows))
