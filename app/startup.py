"""Opening the database for a command, with a plain message when that fails."""

from app.db import migrate
from app.db.engine import UNAVAILABLE, Database
from app.errors import SetupError
from app.jobs import queue
from app.settings import Settings


def open_database(settings: Settings, *, upgrade: bool) -> Database:
    db = Database(settings)
    try:
        migrate.refuse_newer(db)
        if upgrade:
            queue.migrate(db)
            migrate.upgrade(db)
        migrate.require_current(db)
    except UNAVAILABLE as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        place = db.url.set(query={}).render_as_string()
        raise SetupError(f"The database {place} cannot be used: {cause}") from None
    return db
