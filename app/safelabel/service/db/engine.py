"""Connections and transactions, alike on SQLite and PostgreSQL."""

import errno
import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DiskFull, IdleInTransactionSessionTimeout
from sqlalchemy import URL, Connection, Engine, Executable, create_engine, event, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from safelabel.errors import SetupError
from safelabel.home import make_private
from safelabel.settings import MEGABYTE, Settings

MALFORMED = "SAFELABEL_DATABASE_URL must look like postgresql://user:password@host/db"

_SEVERAL_HOSTS = re.compile(r"postgres(ql)?://([^@]*@)?[^@/?]*,[^@/?]*([/?][^@]*)?")

LEAST_ROOM = MEGABYTE
"""A disk with less is reported as full."""
_RESERVE = 32 * MEGABYTE
# A quota or a limit on the size of files reaches us from SQLite as a failed write, and no more.
_SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)

UNAVAILABLE = (OperationalError, InterfaceError, PoolTimeoutError)
"""The database is down, busy or full, and the same work may succeed later."""
_IDLE_SECONDS = 30
"""How long PostgreSQL lets a process that froze inside a transaction keep its locks."""
_POOL = {"pool_size": 4, "max_overflow": 6}
_SQLITE = {"timeout": 30, "isolation_level": None}
# A prepared statement lives in a session, which a pooler changes between transactions.
_POSTGRESQL = {"connect_timeout": 5, "client_encoding": "utf8", "prepare_threshold": None}
_MOST_PAGES = 2**32 - 2
_BYTES_IN_USE = text(
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        home = settings.home.expanduser().resolve()
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"SAFELABEL_HOME: cannot use {home}: {error.strerror}") from None
        return URL.create("sqlite", database=str(home / "safelabel.db"))
    text = settings.database_url.get_secret_value()
    try:
        url = _with_several_hosts(text) if _SEVERAL_HOSTS.fullmatch(text) else make_url(text)
    except (ArgumentError, ProgrammingError, ValueError):
        raise SetupError(MALFORMED) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise SetupError(MALFORMED)
    return url.set(drivername="postgresql+psycopg")


def describe(url: URL) -> str:
    """Without a password, which may be in the query too."""
    hosts = url.normalized_query.get("host")
    place = url.set(query={}).render_as_string()
    return f"{place} on {','.join(hosts)}" if hosts else place


def _with_several_hosts(text: str) -> URL:
    """SQLAlchemy takes libpq's list of hosts only in the query."""
    parts = {name: str(value) for name, value in conninfo_to_dict(text).items()}
    # libpq would settle for the first that answers, though it be a standby.
    parts.setdefault("target_session_attrs", "read-write")
    user, password, database = (parts.pop(name, None) for name in ("user", "password", "dbname"))
    return URL.create("postgresql", user, password, database=database, query=parts)


def is_database_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return isinstance(cause, DiskFull) or getattr(cause, "sqlite_errorcode", None) in _SQLITE_FULL


def is_folder_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Reserve:
    """Keeps SQLite enough room to work on when the disk is full.

    It needs free space even to delete a row, since every change goes to its log first. So new rows
    may not take the last of the disk, and a file holds that room against other programs.
    """

    def __init__(self, database: Path) -> None:
        self._database, self._file = database, database.with_name("reserve")
        self._size = min(_RESERVE, shutil.disk_usage(database.parent).total // 4)

    def set_aside(self) -> None:
        if self._free() > 3 * self._size:
            with suppress(OSError), self._file.open("xb") as file:
                file.write(bytes(self._size))

    def release_if_needed(self) -> None:
        if self._free() < self._size:
            self._file.unlink(missing_ok=True)

    def largest_database(self) -> int:
        """The size in bytes past which the database would eat into the reserve."""
        # A new page is on the disk twice for a while: in the log, and in the file.
        return self._database.stat().st_size + max(0, self._free() - self._size) // 2

    def _free(self) -> int:
        return shutil.disk_usage(self._database.parent).free


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = database_url(settings)
        self.embedded = self.url.get_backend_name() == "sqlite"
        self.ran_out_of_room = False
        """Set when a write finds the disk full, until someone finds room again."""
        self.reserve = Reserve(Path(str(self.url.database))) if self.embedded else None
        if self.embedded:
            self._keep_private()
        try:
            # Writers that wait for a lock must not take the connections that readers need.
            self.engine, self._writer = self._pooled(), self._pooled()
        except ArgumentError:
            raise SetupError(MALFORMED) from None
        self._writer.update_execution_options(writes=True)
        self._reader = create_engine(
            self.url,
            connect_args=_SQLITE if self.embedded else _POSTGRESQL,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            hide_parameters=True,
            **_POOL,
        )

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction, committed on leaving. Keep it short: on SQLite it is the only writer."""
        try:
            with Session(self._writer, expire_on_commit=False) as session, session.begin():
                yield session
        except OperationalError as error:
            self.ran_out_of_room |= is_database_full(error)
            raise

    def first(self, query: Executable, parameters: Mapping[str, Any]) -> Any:
        """One row or None in one round trip, for what every prediction has to ask."""
        with self._reader.connect() as connection:
            try:
                return connection.execute(query, parameters).first()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                # The connection dated from before a restart. Using it again makes a new one.
                connection.rollback()
                return connection.execute(query, parameters).first()

    def room(self) -> int | None:
        """The bytes that new rows may still take. PostgreSQL does not say."""
        if not self.reserve:
            return None
        self.reserve.release_if_needed()
        with self.read() as session:
            used: int = session.execute(_BYTES_IN_USE).scalar_one()
        return max(0, self.reserve.largest_database() - used)

    def keep_reserve(self) -> None:
        if self.reserve:
            self.reserve.set_aside()
            self._keep_private()

    def close(self) -> None:
        for engine in (self.engine, self._writer, self._reader):
            engine.dispose()

    def _keep_private(self) -> None:
        """The files and not their folder, which may have been there before and serve others too."""
        named = Path(str(self.url.database))
        file = named.resolve()
        # SQLite would make it readable by all. It gives the files beside it the same mode.
        with suppress(OSError):
            file.touch(0o600, exist_ok=False)
        beside = (Path(f"{file}-{ending}") for ending in ("wal", "shm", "journal"))
        make_private(file, *beside, named.with_name("reserve"))

    def _pooled(self) -> Engine:
        if self.reserve:
            return _sqlite_engine(self.url, self.reserve)
        return postgresql_engine(self.url, **_POOL)


def postgresql_engine(url: URL, **pool: int) -> Engine:
    engine = create_engine(
        url, pool_pre_ping=True, connect_args=_POSTGRESQL, hide_parameters=True, **pool
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # LOCAL, because a pooler hands the session on to other clients.
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            limit = f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'"
            connection.exec_driver_sql(limit)

    @event.listens_for(engine, "handle_error")
    def classify(context: ExceptionContext) -> None:
        # psycopg files that timeout under internal errors, though all it means is a lost session.
        if isinstance(context.original_exception, IdleInTransactionSessionTimeout):
            raise OperationalError(None, None, context.original_exception)

    return engine


def _sqlite_engine(url: URL, reserve: Reserve) -> Engine:
    engine = create_engine(url, connect_args=_SQLITE, hide_parameters=True, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        reserve.release_if_needed()
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        # Or a large deletion would need room in the temporary folder, and leave a copy there.
        connection.execute("PRAGMA temp_store = MEMORY")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if writes := connection.get_execution_options().get("writes"):
            reserve.release_if_needed()
        # A reader that turns writer fails at once on a busy database; IMMEDIATE waits its turn.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    @event.listens_for(engine, "before_cursor_execute")
    def spare_the_reserve(_: Connection, cursor: sqlite3.Cursor, statement: str, *__: Any) -> None:
        """Only new rows are held back: deleting, or ending a job, may need a page too."""
        if statement.startswith("INSERT"):
            (page_size,) = cursor.execute("PRAGMA page_size").fetchone()
            pages = min(max(1, reserve.largest_database() // page_size), _MOST_PAGES)
            cursor.execute(f"PRAGMA max_page_count = {pages}").fetchall()
        elif statement.startswith(("UPDATE", "DELETE", "BEGIN IMMEDIATE")):
            cursor.execute(f"PRAGMA max_page_count = {_MOST_PAGES}").fetchall()

    return engine
