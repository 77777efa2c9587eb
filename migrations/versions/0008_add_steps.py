"""Store the steps of jobs that are spread over the workers."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "jobs", sa.Column("worked_seconds", sa.Double(), nullable=False, server_default="0")
    )
    op.create_table(
        "steps",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("workflow_id", sa.Text()),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("task", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("rows", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
    op.create_index("steps_workflow_id_idx", "steps", ["workflow_id"])
    op.create_index("steps_job_id_attempt_kind_idx", "steps", ["job_id", "attempt", "kind"])
