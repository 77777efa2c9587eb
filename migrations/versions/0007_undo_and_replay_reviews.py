"""Let a review undo another, and be found again by the key of its request."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("reviews", sa.Column("undoes", sa.Integer()))
    op.add_column("reviews", sa.Column("idempotency_key", sa.Text()))
    op.create_index(
        "reviews_dataset_id_idempotency_key_idx", "reviews", ["dataset_id", "idempotency_key"]
    )
