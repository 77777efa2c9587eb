"""Opening the database for a command, with a plain message when that fails."""

from sqlalchemy.exc import DBAPIError

from safelabel.errors import SetupError
from safelabel.service.db import catalog, migrate
from safelabel.service.db.engine import UNAVAILABLE, Database, describe
from safelabel.service.db.tables import Base
from safelabel.service.jobs import queue
from safelabel.settings import Settings


def open_database(settings: Settings, *, upgrade: bool) -> Database:
    db = Database(settings)
    try:
        if not db.embedded:
            _require_usable(db)
        migrate.refuse_newer(db)
        if upgrade:
            queue.migrate(db)
            migrate.upgrade(db)
        if not (migrate.is_current(db) and queue.is_current(db)):
            raise SetupError("The database is not up to date. Run `safelabel migrate` first.")
    except (DBAPIError, *UNAVAILABLE) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise SetupError(f"The database {describe(db.url)} cannot be used: {cause}") from None
    return db


def _require_usable(db: Database) -> None:
    with db.engine.connect() as connection:
        catalog.require_utf8(connection)
        catalog.require_writable(connection)
        catalog.require_privileges(
            connection, catalog.own_schema(connection), [*Base.metadata.tables]
        )
        queue.require_privileges(connection)
