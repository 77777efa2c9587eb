"""Leaving nothing in SQLite's files of what was erased.

`secure_delete` misses the copies that remain where a row has moved between pages. So the file is
written anew, while other writers wait, and then its log is emptied.
"""

import sqlite3
import time
from contextlib import closing
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from safelabel.db.base import now
from safelabel.db.engine import Database
from safelabel.db.tables import OwedScrub
from safelabel.errors import BusyError

RETRY_AFTER = timedelta(minutes=10)
_WAIT_SECONDS = 20


def owe(db: Database, session: Session) -> None:
    """In the transaction that erases, so that no crash can leave the scrub undone."""
    if db.embedded:
        session.add(OwedScrub())


def scrub(db: Database) -> None:
    with db.read() as session:
        owed = session.scalars(select(OwedScrub.id)).all()
    if not owed:
        return
    if obstacle := _rewrite(db):
        raise BusyError(
            f"It is deleted, but SQLite's files could not yet be rewritten without it: {obstacle}. "
            "A worker will try again."
        )
    with db.write() as session:
        session.execute(delete(OwedScrub).where(OwedScrub.id.in_(owed)))


def scrub_if_overdue(db: Database) -> None:
    is_overdue = OwedScrub.tried_at < now() - RETRY_AFTER
    if db.embedded and db.first(select(OwedScrub.id).where(is_overdue), {}):
        with db.write() as session:
            session.execute(update(OwedScrub).values(tried_at=now()))
        scrub(db)


def _rewrite(db: Database) -> str | None:
    """What prevented it, if anything did."""
    # Our pooled connections would build the new file in memory.
    with closing(sqlite3.connect(str(db.url.database), _WAIT_SECONDS)) as connection:
        try:
            connection.execute("VACUUM")
            deadline = time.monotonic() + _WAIT_SECONDS
            # It waits for readers by itself, but not for another process's checkpoint.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    return "a long read is holding on to old pages"
                time.sleep(0.05)
        except sqlite3.OperationalError as error:
            return str(error)
    return None
