"""Queries that many packages need: by any number of ids, by the page, in bulk, and only once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import psycopg
import pyarrow as pa
import pyarrow.csv
from anyio import to_thread
from sqlalchemy import Row, Select, text
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import InstrumentedAttribute, Session

from safelabel.errors import ConflictError
from safelabel.schemas.common import Item, Page, Paging
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Base

Key = TypeVar("Key", str, int, bytes)

_IDS_PER_QUERY = 5_000
"""Both databases limit the parameters of a statement."""
_ROWS_AT_ONCE = 50_000

Stored = TypeVar("Stored")

ROWS_PER_TRANSACTION = 25_000
"""A fraction of a second's work, for which SQLite's other writers wait."""
_SQLITE_CACHE_KB = 65_536
"""Rows land all over an index, and the default cache of 2 MB would write each page many times."""


async def look_up(query: Callable[..., Item], db: Database, *arguments: str) -> Item:
    """Run a one-row query. SQLite's readers never wait, and are quicker than a thread's start."""
    return query(db, *arguments) if db.embedded else await to_thread.run_sync(query, db, *arguments)


def among(
    session: Session,
    query: Select[*tuple[Any, ...]],
    column: InstrumentedAttribute[Any],
    ids: Collection[Key] | None,
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """The query's rows that have one of the ids, or all for None, in parts and in no order."""
    queries = [query] if ids is None else [query.where(column.in_(some)) for some in in_parts(ids)]
    for each in queries:
        yield from session.connection().execute(each).partitions(_ROWS_AT_ONCE)


def in_parts(ids: Collection[Key], size: int = _IDS_PER_QUERY) -> list[list[Key]]:
    distinct = sorted(set(ids))
    return [distinct[start : start + size] for start in range(0, len(distinct), size)]


def paginate(
    session: Session,
    query: Select[Stored],
    key: InstrumentedAttribute[int] | InstrumentedAttribute[int | None],
    paging: Paging,
    present: Callable[[Stored], Item],
    *,
    descending: bool = False,
) -> Page[Item]:
    """By keys, which costs the same on every page and is not upset by new rows."""
    if paging.cursor:
        query = query.where(key < int(paging.cursor) if descending else key > int(paging.cursor))
    query = query.order_by(key.desc() if descending else key).limit(paging.limit + 1)
    rows = session.scalars(query).all()
    shown = rows[: paging.limit]
    cursor = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[present(row) for row in shown], next=cursor)


def page_of(items: Sequence[Item], paging: Paging) -> Page[Item]:
    """Of a short list that never changes."""
    stop = (start := int(paging.cursor or 0)) + paging.limit
    return Page(items=list(items[start:stop]), next=str(stop) if stop < len(items) else None)


def prepare_insert(db: Database, table: type[Base], rows: pa.Table) -> Callable[[Session], None]:
    """By each database's fastest way, which SQLAlchemy does not offer.

    The rows are converted now, so that the transaction that inserts them is short.
    """
    # Binding a null is slow, and a column that is left out is null too.
    rows = rows.select([i for i, cells in enumerate(rows.columns) if cells.null_count < len(rows)])
    target = f"{table.__tablename__} ({', '.join(rows.column_names)})"
    if db.embedded:
        statement = f"INSERT INTO {target} VALUES ({', '.join('?' * rows.num_columns)})"
        tuples = list(zip(*map(_for_sqlite, rows.columns), strict=True))
        return partial(_execute_many, statement, tuples)
    pyarrow.csv.write_csv(rows, csv := pa.BufferOutputStream())
    return partial(_copy, f"COPY {target} FROM STDIN (FORMAT csv, HEADER)", csv.getvalue())


def refresh_statistics(db: Database, table: type[Base]) -> None:
    """Until it has seen the new rows, PostgreSQL plans for none, and may read all to find one."""
    if not db.embedded:
        with db.write() as session:
            session.execute(text(f"ANALYZE {table.__tablename__}"))


def _for_sqlite(cells: pa.ChunkedArray) -> list[Any]:
    # The driver binds an integer much faster than a bool.
    return list((cells.cast(pa.int8()) if cells.type == pa.bool_() else cells).to_pylist())


def _execute_many(statement: str, tuples: list[tuple[Any, ...]], session: Session) -> None:
    session.connection().exec_driver_sql(f"PRAGMA cache_size = -{_SQLITE_CACHE_KB}")
    session.connection().exec_driver_sql(statement, tuples)


def _copy(statement: str, csv: pa.Buffer, session: Session) -> None:
    driver: Any = session.connection().connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(memoryview(csv))
    except psycopg.Error as error:
        if driver.closed:
            session.connection().invalidate()
            raise OperationalError(statement, None, error) from error
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from error


@dataclass(frozen=True)
class Idempotency:
    """A retried request gets its first answer again, and changes nothing."""

    key: str | None
    fingerprint: str
    """A hash of what the request asks for."""

    def require_same(self, earlier_fingerprint: str) -> None:
        if earlier_fingerprint != self.fingerprint:
            raise reused(self.key)


def reused(key: str | None) -> ConflictError:
    return ConflictError(f"The Idempotency-Key {key!r} was already used for a different request.")
