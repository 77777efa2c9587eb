"""Let a job be a comparison of methods, which makes no model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("jobs", table_kwargs={"sqlite_autoincrement": True}) as jobs:
        jobs.add_column(sa.Column("kind", sa.Text(), nullable=False, server_default="training"))
        jobs.add_column(sa.Column("methods", sa.JSON(), nullable=True))
        jobs.add_column(sa.Column("left_out", sa.JSON(none_as_null=True), nullable=True))
        jobs.add_column(sa.Column("folds", sa.Integer(), nullable=True))
        jobs.add_column(sa.Column("findings", sa.JSON(none_as_null=True), nullable=True))
        jobs.alter_column("model", existing_type=sa.Text(), nullable=True)
        jobs.alter_column("method", existing_type=sa.Text(), nullable=True)
