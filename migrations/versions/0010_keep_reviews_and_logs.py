"""Know a batch that comes again, pass reviews on, and keep a deleted version's log."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("batches", sa.Column("added", sa.Integer()))
    op.add_column("batches", sa.Column("opening", sa.Text()))
    op.execute("UPDATE batches SET opening = sha256 WHERE values_blob IS NOT NULL")
    op.create_index("batches_dataset_id_opening_idx", "batches", ["dataset_id", "opening"])

    op.add_column("datasets", sa.Column("inherited_from", sa.Integer()))
    op.add_column("datasets", _number("overruling_through"))
    op.execute("UPDATE datasets SET overruling_through = last_position")
    op.create_index("reviews_dataset_id_undoes_idx", "reviews", ["dataset_id", "undoes"])

    op.add_column(
        "owed_scrubs", sa.Column("whole", sa.Boolean(), nullable=False, server_default=sa.true())
    )

    op.add_column("models", _number("deleted_through"))
    _part_the_log_from_versions()


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), nullable=False, server_default="0")


def _part_the_log_from_versions() -> None:
    op.execute(
        "DELETE FROM logged_predictions "
        "WHERE version_id IN (SELECT id FROM versions WHERE number IS NULL)"
    )
    op.drop_index("logged_predictions_version_id_predicted_at_idx")
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if is_sqlite:
        # Copying the table would forget the numbers of expired entries, which rows are named after.
        op.execute("UPDATE sqlite_sequence SET name = 'kept' WHERE name = 'logged_predictions'")
    options = {"sqlite_autoincrement": True}
    with op.batch_alter_table("logged_predictions", table_kwargs=options) as table:
        table.drop_column("version_id")
    if is_sqlite:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'logged_predictions'")
        op.execute("UPDATE sqlite_sequence SET name = 'logged_predictions' WHERE name = 'kept'")
    op.create_index(
        "logged_predictions_model_predicted_at_idx", "logged_predictions", ["model", "predicted_at"]
    )
