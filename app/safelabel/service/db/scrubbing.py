"""Leaving nothing in SQLite's files of what was deleted.

`secure_delete` zeroes a deleted row, but misses the write-ahead log, and the stray copies that
remain where a row has moved between pages. After an erasure the whole file is written anew, while
other writers wait. After a mere deletion they must not wait, so only tables that are quick to
copy are written anew, one at a time. Either way the log is then emptied.
"""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from sqlalchemy import Table, delete, select, update
from sqlalchemy.orm import Session

from safelabel.errors import BusyError
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.db.tables import Base, OwedScrub, now
from safelabel.settings import MEGABYTE

RETRY_AFTER = {True: timedelta(minutes=10), False: timedelta(seconds=10)}
"""By whether it is the whole file."""

_WAIT_SECONDS = 20
_BRIEF_SECONDS = 0.1
_QUICK_BYTES, _QUICK_ROWS = 8 * MEGABYTE, 100_000
"""A table of this size is copied in under a second."""
_LEAST_FREE = 128 * MEGABYTE
"""With less, copying could take the room that is kept for deleting, so it waits."""


def owe(db: Database, session: Session, *, whole: bool) -> None:
    """In the transaction that deletes, so that no crash can leave the scrub undone."""
    if db.embedded:
        session.add(OwedScrub(whole=whole))


def scrub(db: Database, *, whole: bool) -> None:
    """Only for the `whole` file is an obstacle an error. Either way a worker will try again."""
    its = select(OwedScrub.id) if whole else select(OwedScrub.id).filter_by(whole=False)
    with db.read() as session:
        owed = session.scalars(its).all()
    if not owed:
        return
    # Our pooled connections would build the new file in memory, and cascade deletions.
    try:
        with closing(sqlite3.connect(str(db.url.database), _WAIT_SECONDS, 0, None)) as connection:
            (_rewrite_file if whole else _rewrite_tables)(connection)
    except sqlite3.OperationalError as obstacle:
        if not whole:
            return
        raise BusyError(
            f"It is deleted, but SQLite's files could not yet be rewritten without it: {obstacle}. "
            "A worker will try again."
        ) from None
    with suppress(*UNAVAILABLE), db.write() as session:
        session.execute(delete(OwedScrub).where(OwedScrub.id.in_(owed)))


def scrub_if_overdue(db: Database) -> None:
    for whole, delay in RETRY_AFTER.items():
        is_overdue = (OwedScrub.whole == whole) & (OwedScrub.tried_at < now() - delay)
        if db.embedded and db.first(select(OwedScrub.id).where(is_overdue), {}):
            with db.write() as session:
                session.execute(update(OwedScrub).filter_by(whole=whole).values(tried_at=now()))
            scrub(db, whole=whole)


def _rewrite_file(connection: sqlite3.Connection) -> None:
    connection.execute("VACUUM")
    _empty_log(connection, _WAIT_SECONDS)


def _rewrite_tables(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("PRAGMA temp_store = MEMORY")
    # First of all, since that needs no room and makes some.
    _empty_log(connection, 1)
    _, _, file = connection.execute("PRAGMA database_list").fetchone()
    if shutil.disk_usage(Path(file).parent).free < _LEAST_FREE:
        raise sqlite3.OperationalError("the disk is nearly full")
    for table in Base.metadata.sorted_tables:
        if _is_quick_to_copy(connection, table):
            started = time.monotonic()
            # A DELETE of all rows frees, and so zeroes, every page of a table and its indexes.
            connection.executescript(
                f"""BEGIN IMMEDIATE;
                CREATE TEMP TABLE kept AS SELECT * FROM {table.name};
                DELETE FROM {table.name};
                INSERT INTO {table.name} SELECT * FROM kept;
                DROP TABLE kept;
                COMMIT;"""
            )
            # SQLite has no queue of writers, so one that waits needs a gap to get in.
            time.sleep(min(time.monotonic() - started, _BRIEF_SECONDS))
    _empty_log(connection, 1)


def _is_quick_to_copy(connection: sqlite3.Connection, table: Table) -> bool:
    size = " + ".join(f'coalesce(length("{column.name}"), 0)' for column in table.columns)
    sizes = f"SELECT {size} AS size FROM {table.name} LIMIT {_QUICK_ROWS}"
    rows, total = connection.execute(f"SELECT count(*), total(size) FROM ({sizes})").fetchone()
    return bool(rows < _QUICK_ROWS and total <= _QUICK_BYTES)


def _empty_log(connection: sqlite3.Connection, seconds: float) -> None:
    """A checkpoint keeps writers out while it waits for readers, so each try is brief."""
    connection.execute(f"PRAGMA busy_timeout = {1_000 * _BRIEF_SECONDS:.0f}")
    deadline = time.monotonic() + seconds
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("a long read is holding on to old pages")
        time.sleep(_BRIEF_SECONDS)
    connection.execute(f"PRAGMA busy_timeout = {1_000 * _WAIT_SECONDS}")
