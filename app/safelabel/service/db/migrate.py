"""Bringing the database's tables up to date, and checking that they are."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from safelabel.errors import SetupError
from safelabel.service.db.catalog import version_table
from safelabel.service.db.engine import Database

_ADVISORY_LOCK = 0x5AFE_1ABE


def upgrade(db: Database, revision: str = "head") -> None:
    """Apply the missing migrations in one transaction. Several processes may try at once."""
    config = alembic_config()
    with db.engine.execution_options(writes=True).connect() as connection:
        if db.embedded:
            # SQLite alters a table by copying and dropping it, which would cascade to its children.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
            connection.detach()
        with connection.begin():
            if not db.embedded:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, revision)


def is_current(db: Database) -> bool:
    return _current(db) == ScriptDirectory.from_config(alembic_config()).get_current_head()


def refuse_newer(db: Database) -> None:
    current = _current(db)
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    if current is not None and current not in {script.revision for script in scripts}:
        raise SetupError(f"A newer safelabel has migrated this database, to revision {current}.")


def alembic_config() -> Config:
    package = Path(__file__).parents[2]
    # A wheel carries the migrations inside the package; a checkout has them at its top.
    folder = package / "migrations"
    if not folder.is_dir():
        folder = package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _current(db: Database) -> str | None:
    with db.engine.connect() as connection:
        options = {"version_table": version_table(connection)}
        return MigrationContext.configure(connection, opts=options).get_current_revision()
