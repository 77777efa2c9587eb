"""Bringing the database's tables up to date, and checking that they are.

What PostgreSQL's catalog says of a database that others may use too.
"""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select, text

from safelabel.errors import SetupError
from safelabel.service.db.engine import Database

_ADVISORY_LOCK = 0x5AFE_1ABE

_LANDMARK = "blob_chunks"
"""A table that every revision has, and that another application is unlikely to."""
_SCHEMA_OF = text(
    "SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
    "WHERE pg_class.oid = to_regclass(:table)"
)
_LONGEST_NAME = 63
_CAN_KEEP_APART = text(
    "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = :apart) "
    "OR has_database_privilege(current_database(), 'CREATE') AND NOT EXISTS "
    "(SELECT FROM pg_tables WHERE schemaname = :ours AND tablename = 'dbos_migrations')"
)
_OUT_OF_REACH = text(
    "SELECT nspname || '.' || relname, privilege "
    "FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace, "
    "unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege "
    "WHERE nspname = :schema AND relname = ANY(:tables) "
    "AND NOT has_table_privilege(pg_class.oid, privilege)"
)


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


def own_schema(connection: Connection) -> str:
    """The schema that has our tables, or that will get them."""
    schema = _schema_of(connection, _LANDMARK) or connection.scalar(text("SELECT current_schema()"))
    if schema is None:
        path = connection.scalar(text("SHOW search_path"))
        raise SetupError(
            f"No schema in the database's search_path ({path}) exists and may be used by this "
            "user. Create one, or grant USAGE and CREATE on it."
        )
    return str(schema)


def queue_schema(connection: Connection) -> str:
    """Each installation has its own. It is ours only if no other could be made, since the queue's
    tables have names that another application there may want.
    """
    if (ours := own_schema(connection)) == "public":
        return "dbos"
    apart = f"{ours}_dbos"
    fits = len(apart.encode()) <= _LONGEST_NAME
    can_be_apart = fits and connection.scalar(_CAN_KEEP_APART, {"ours": ours, "apart": apart})
    return apart if can_be_apart else ours


def version_table(connection: Connection) -> str:
    """Alembic's usual table, unless another application had it first."""
    usual, other = "alembic_version", "safelabel_version"
    if connection.dialect.name == "sqlite":
        return usual
    ours = _schema_of(connection, _LANDMARK)
    is_taken = _schema_of(connection, usual) not in (None, ours)
    return other if is_taken or (ours and _schema_of(connection, other) == ours) else usual


def require_utf8(connection: Connection) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise SetupError(
            f"The database's encoding is {encoding}, which cannot hold all text. "
            "Use one made with `createdb --encoding=UTF8 --template=template0`."
        )


def require_writable(connection: Connection) -> None:
    if connection.scalar(text("SHOW transaction_read_only")) == "on":
        raise SetupError("The database is read-only. If it is a standby, name its primary.")


def require_privileges(connection: Connection, schema: str, tables: list[str]) -> None:
    if lacking := connection.execute(_OUT_OF_REACH, {"schema": schema, "tables": tables}).first():
        table, privilege = lacking
        raise SetupError(
            f"The database's user lacks the privilege {privilege} on {table}. "
            "Grant SELECT, INSERT, UPDATE and DELETE on all tables in that schema."
        )


def _schema_of(connection: Connection, table: str) -> str | None:
    schema: str | None = connection.scalar(_SCHEMA_OF, {"table": table})
    return schema
