"""Alembic's entry point. `app.db.migrate` runs it on a connection that it has prepared."""

from typing import Any

from alembic import context

import app.access.tables
import app.datasets.tables
import app.db.tables
import app.jobs.tables
import app.models.tables
import app.reviews.tables
import app.worker.tables  # noqa: F401
from app.db.base import Base


def _is_ours(name: str | None, kind: str, _: Any) -> bool:
    """On SQLite the queue's tables sit beside ours, and autogenerate would offer to drop them."""
    return kind != "table" or name in Base.metadata.tables


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    include_name=_is_ours,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
