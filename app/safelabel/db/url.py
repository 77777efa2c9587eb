"""Where the settings say that the database is."""

import re

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from safelabel.errors import SetupError
from safelabel.settings import Settings

MALFORMED = "SAFELABEL_DATABASE_URL must look like postgresql://user:password@host/db"

_SEVERAL_HOSTS = re.compile(r"postgres(ql)?://([^@]*@)?[^@/?]*,[^@/?]*([/?][^@]*)?")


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
