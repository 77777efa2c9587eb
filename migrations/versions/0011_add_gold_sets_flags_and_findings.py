"""Keep gold sets, flags that outlive their version, and a version's findings and importance."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    _create_for_rows("gold_rows", sa.Column("place", sa.Integer(), nullable=False))
    _create_for_rows(
        "flags",
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("chance", sa.Double(), nullable=False),
    )
    op.execute(
        """
        INSERT INTO flags (dataset_id, id, label, chance)
        SELECT v.dataset_id, s.id, s.label, 0
        FROM versions v JOIN samples s ON s.version_id = v.id AND s.rank <= v.labeled
        WHERE s.flagged AND s.label IS NOT NULL AND v.dataset_id IS NOT NULL
        ORDER BY v.id
        ON CONFLICT DO NOTHING
        """
    )
    op.add_column("samples", sa.Column("potential_weight", sa.Double()))
    op.add_column("versions", sa.Column("findings", sa.JSON(none_as_null=True)))
    op.add_column("versions", sa.Column("importance", sa.JSON(none_as_null=True)))


def _create_for_rows(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("dataset_id", "id", name=f"{name}_pkey"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=f"{name}_dataset_id_fkey", ondelete="CASCADE"
        ),
    )
