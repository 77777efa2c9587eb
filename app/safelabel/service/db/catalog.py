"""What PostgreSQL's catalog says of a database that others may use too."""

from sqlalchemy import Connection, text

from safelabel.errors import SetupError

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
