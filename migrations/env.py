"""Alembic's entry point. `service.db.migrate` runs it on a connection that it has prepared."""

from typing import Any

from alembic import context

from safelabel.service.db.catalog import version_table
from safelabel.service.db.tables import Base


def _is_ours(name: str | None, kind: str, _: Any) -> bool:
    """On SQLite the queue's tables sit beside ours, and autogenerate would offer to drop them."""
    return kind != "table" or name in Base.metadata.tables


connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    version_table=version_table(connection),
    target_metadata=Base.metadata,
    include_name=_is_ours,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
