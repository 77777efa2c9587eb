from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from safelabel.db.base import Base, new_id, now
from safelabel.db.tables import Blob


class Dataset(Base):
    __tablename__ = "datasets"
    # Without this SQLite would give a deleted dataset's id to the next one.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    schema: Mapped[dict[str, Any]]
    last_position: Mapped[int] = mapped_column(default=0)
    last_review: Mapped[int] = mapped_column(default=0)
    last_annotation: Mapped[int] = mapped_column(server_default="0")
    batches: Mapped[int] = mapped_column(server_default="0")
    stored_rows: Mapped[int] = mapped_column(server_default="0")
    """In all batches that have values."""
    rewrites: Mapped[int] = mapped_column(default=0)
    """Rises whenever something stored is taken back, which outdates what was read before."""
    overruling_through: Mapped[int] = mapped_column(server_default="0")
    """Batches up to here were stored when any other label overruled a review, and still do."""
    inherited_from: Mapped[int | None]
    """The dataset whose reviews and votes this one took over."""
    counts: Mapped[dict[str, Any] | None]
    """A cache, with the `Mark` that it holds `through`."""
    created_at: Mapped[datetime] = mapped_column(default=now)

    def mark_rewritten(self) -> None:
        self.rewrites += 1
        self.counts = None


class Batch(Base):
    __tablename__ = "batches"
    __table_args__ = (
        UniqueConstraint("dataset_id", "position"),
        UniqueConstraint("dataset_id", "idempotency_key"),
        Index(None, "dataset_id", "keys_blob"),
        Index(None, "dataset_id", "opening"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    position: Mapped[int]
    first_source: Mapped[int] = mapped_column(server_default="0")
    """How many rows of values the batches before it have."""
    labeled: Mapped[int]
    unlabeled: Mapped[int]
    added: Mapped[int | None]
    warnings: Mapped[list[str]]
    sha256: Mapped[str]
    opening: Mapped[str | None]
    """A hash of its first rows' values or, failing that, of the file."""
    keys_blob: Mapped[str | None] = mapped_column(ForeignKey(Blob.id), index=True)
    """Null for a small batch, which has `BatchKey`s instead."""
    values_blob: Mapped[str | None] = mapped_column(ForeignKey(Blob.id), index=True)
    first_vote: Mapped[int | None]
    last_vote: Mapped[int | None]
    """The numbers of the annotations that came in the same file."""
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def stored_rows(self) -> int:
        return self.labeled + self.unlabeled if self.values_blob else 0

    @property
    def replaced(self) -> int | None:
        return None if self.added is None else self.labeled + self.unlabeled - self.added

    @property
    def blob_ids(self) -> list[str]:
        return [blob for blob in (self.keys_blob, self.values_blob) if blob]


class BatchKey(Base):
    __tablename__ = "batch_keys"
    __table_args__ = (Index(None, "id", "dataset_id"),)

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey(Dataset.id, ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    """The batch's."""
    place: Mapped[int] = mapped_column(primary_key=True)
    """In the batch, from 0."""
    source: Mapped[int | None]
    """Null in a batch that only sets labels."""
    id: Mapped[str]
    label: Mapped[str | None]


class Review(Base):
    """Only appended to, unless its row is erased."""

    __tablename__ = "reviews"
    __table_args__ = (
        Index(None, "dataset_id", "id"),
        Index(None, "dataset_id", "idempotency_key"),
        Index(None, "dataset_id", "undoes"),
    )

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey(Dataset.id, ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    after_position: Mapped[int]
    """The dataset's last batch at the time, which orders reviews among batches."""
    id: Mapped[str]
    """The row's."""
    action: Mapped[str]
    label: Mapped[str | None]
    previous_label: Mapped[str | None]
    note: Mapped[str | None]
    reviewed_by: Mapped[str]
    reviewed_at: Mapped[datetime] = mapped_column(default=now)
    undoes: Mapped[int | None]
    """For an undo, the number of the same row's review that it takes back."""
    idempotency_key: Mapped[str | None]


class Annotation(Base):
    """One annotator's vote on a row. Only appended to, unless its row or batch goes."""

    __tablename__ = "annotations"
    __table_args__ = (Index(None, "dataset_id", "id"),)

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey(Dataset.id, ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str]
    """The row's."""
    annotator: Mapped[str]
    label: Mapped[str | None]
    """Null takes the annotator's earlier vote back."""


class Erasure(Base):
    """That rows were erased, and nothing of which."""

    __tablename__ = "erasures"

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey(Dataset.id, ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    rows: Mapped[int]
    erased_by: Mapped[str]
    erased_at: Mapped[datetime] = mapped_column(default=now)


class AdvisedRow(Base):
    """A row that `label-next` has offered. Its label would be no random draw."""

    __tablename__ = "advised_rows"

    dataset_id: Mapped[int] = mapped_column(
        ForeignKey(Dataset.id, ondelete="CASCADE"), primary_key=True
    )
    id: Mapped[str] = mapped_column(primary_key=True)
