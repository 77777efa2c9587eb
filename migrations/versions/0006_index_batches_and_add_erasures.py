"""Index the keys of small batches, drop the lists of batches, and record erasures."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_MOST_INDEXED = 10_000


def upgrade() -> None:
    op.alter_column("datasets", "revision", new_column_name="rewrites")
    op.add_column("datasets", _counter("batches"))
    op.add_column("datasets", _counter("stored_rows"))
    op.add_column("versions", _counter("erased_rows"))
    with op.batch_alter_table("batches") as batches:
        batches.add_column(_counter("first_source"))
        batches.add_column(sa.Column("first_vote", sa.Integer()))
        batches.add_column(sa.Column("last_vote", sa.Integer()))
        batches.alter_column("keys_blob", existing_type=sa.Text(), nullable=True)
    op.create_index("batches_dataset_id_keys_blob_idx", "batches", ["dataset_id", "keys_blob"])
    op.create_table(
        "batch_keys",
        *_primary_key("position", "place"),
        sa.Column("source", sa.Integer()),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text()),
    )
    op.create_index("batch_keys_id_dataset_id_idx", "batch_keys", ["id", "dataset_id"])
    op.create_table(
        "erasures",
        *_primary_key("number"),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("erased_by", sa.Text(), nullable=False),
        sa.Column("erased_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "owed_scrubs",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("tried_at", sa.DateTime(timezone=True), nullable=False),
    )
    for dataset_id in _run("SELECT id FROM datasets").scalars().all():
        _convert_dataset(dataset_id)
    _run("UPDATE jobs SET snapshot = '{}' WHERE status NOT IN ('queued', 'running')")
    _drop_list("jobs", "sequence", "snapshot")
    _drop_list("versions", "id", "snapshot")
    _drop_list("versions", "id", "report")


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), nullable=False, server_default="0")


def _primary_key(*names: str) -> list[sa.Column[int]]:
    owner = sa.ForeignKey("datasets.id", ondelete="CASCADE")
    rest = [sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False) for name in names]
    return [sa.Column("dataset_id", sa.Integer(), owner, primary_key=True), *rest]


def _convert_dataset(dataset_id: int) -> None:
    its = {"dataset_id": dataset_id}
    query = "SELECT * FROM batches WHERE dataset_id = :dataset_id ORDER BY position"
    batches, stored_rows = _run(query, its).all(), 0
    for batch in batches:
        size = batch.labeled + batch.unlabeled
        placed = {"id": batch.id, "first": stored_rows}
        _run("UPDATE batches SET first_source = :first WHERE id = :id", placed)
        if size <= _MOST_INDEXED:
            _index(batch, stored_rows)
        stored_rows += size if batch.values_blob else 0
    _run(
        "UPDATE datasets SET batches = :batches, stored_rows = :stored_rows, counts = NULL "
        "WHERE id = :dataset_id",
        its | {"batches": len(batches), "stored_rows": stored_rows},
    )


def _index(batch: Any, first_source: int) -> None:
    blob = {"id": batch.keys_blob}
    chunks = _run("SELECT data FROM blob_chunks WHERE blob_id = :id ORDER BY position", blob)
    keys = pq.ParquetFile(pa.BufferReader(b"".join(chunks.scalars()))).read(use_threads=False)
    rows = [
        {
            "dataset_id": batch.dataset_id,
            "position": batch.position,
            "place": place,
            "source": first_source + place if batch.values_blob else None,
            "id": key["id"] or f"batch{batch.position}-row{place + 1}",
            "label": key["label"],
        }
        for place, key in enumerate(keys.to_pylist())
    ]
    op.get_bind().execute(sa.table("batch_keys", *map(sa.column, rows[0])).insert(), rows)
    _run("UPDATE batches SET keys_blob = NULL WHERE keys_blob = :id", blob)
    # SQLite's foreign keys are off during a migration, so nothing cascades.
    _run("DELETE FROM blob_chunks WHERE blob_id = :id", blob)
    _run("DELETE FROM blobs WHERE id = :id", blob)


def _drop_list(name: str, key: str, column: str) -> None:
    """A row at a time, as each list may be large. A snapshot keeps what it took from the list."""
    table, bind = sa.table(name, sa.column(key), sa.column(column, sa.JSON())), op.get_bind()
    for number in bind.scalars(sa.select(table.c[key])).all():
        its = table.c[key] == number
        document = bind.execute(sa.select(table.c[column]).where(its)).scalar_one()
        if (batches := document.pop("batches", None)) is None:
            continue
        if column == "snapshot":
            sizes = (each["labeled"] + each["unlabeled"] for each in batches if each["values_blob"])
            del document["revision"]
            document |= {"last_position": batches[-1]["position"], "stored_rows": sum(sizes)}
        bind.execute(table.update().where(its).values({column: document}))


def _run(statement: str, parameters: dict[str, Any] | None = None) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), parameters)
