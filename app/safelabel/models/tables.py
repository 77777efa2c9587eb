from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    ForeignKey,
    Index,
    Integer,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from safelabel.datasets.tables import Dataset
from safelabel.db.base import Base, now
from safelabel.db.tables import Blob


class ModelLine(Base):
    """A model's name. It outlives its versions, so that no version number is ever given twice."""

    __tablename__ = "models"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    last_number: Mapped[int] = mapped_column(default=0)
    deleted_through: Mapped[int] = mapped_column(server_default="0")
    """The last number when the whole model was deleted. The log up to there went with it."""
    log_predictions: Mapped[bool] = mapped_column(server_default=false())
    log_days: Mapped[int] = mapped_column(server_default="30")


class Version(Base):
    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("model", "number"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(ForeignKey("models.name"))
    number: Mapped[int | None]
    """Null while its samples are being written or deleted, which hides it from users."""
    job_id: Mapped[str]
    attempt: Mapped[int]
    dataset_id: Mapped[int | None] = mapped_column(
        ForeignKey(Dataset.id, ondelete="SET NULL"), index=True
    )
    last_position: Mapped[int]
    labeled: Mapped[int]
    erased_rows: Mapped[int] = mapped_column(server_default="0")
    report: Mapped[dict[str, Any]]
    snapshot: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    annotators: Mapped[list[dict[str, Any]] | None] = mapped_column(
        JSON(none_as_null=True), deferred=True
    )
    discoveries: Mapped[list[dict[str, Any]] | None] = mapped_column(
        JSON(none_as_null=True), deferred=True
    )
    reference: Mapped[bytes | None] = mapped_column(deferred=True)
    """A stored `Reference`. It is apart from the model, so that judging drift loads no model."""
    spot_check: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    """The ids drawn, in order. The draw is only ever lengthened."""
    blob_id: Mapped[str | None] = mapped_column(
        ForeignKey(Blob.id, ondelete="SET NULL"), index=True
    )
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def samples_key(self) -> tuple[str | None, int]:
        """For caches: it differs for any other samples, in any database."""
        return self.blob_id, self.erased_rows

    def samples_in(self, ranks: range) -> ColumnElement[bool]:
        return (Sample.version_id == self.id) & Sample.rank.between(ranks.start, ranks.stop - 1)


class Sample(Base):
    __tablename__ = "samples"
    __table_args__ = (UniqueConstraint("version_id", "id"), {"sqlite_with_rowid": False})

    version_id: Mapped[int] = mapped_column(
        ForeignKey("versions.id", ondelete="CASCADE"), primary_key=True
    )
    rank: Mapped[int] = mapped_column(primary_key=True)
    """From 1: the labeled rows by falling risk, and then the unlabeled."""
    id: Mapped[str]
    label: Mapped[str | None]
    predicted: Mapped[str]
    baseline: Mapped[str]
    weight: Mapped[float | None]
    confidence: Mapped[float | None]
    novelty: Mapped[float | None]
    residual: Mapped[float]
    risk: Mapped[float]
    flagged: Mapped[bool]
    suggested: Mapped[str | None]
    checkable: Mapped[bool | None]
    confirmed: Mapped[bool]
    source: Mapped[int]
    """Where its values are among the version's batches."""

    @property
    def labeled(self) -> bool:
        return self.label is not None


class Alias(Base):
    __tablename__ = "aliases"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class AliasMove(Base):
    """Only ever appended to."""

    __tablename__ = "alias_moves"

    id: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(ForeignKey("models.name"), index=True)
    alias: Mapped[str]
    version: Mapped[int | None]
    previous_version: Mapped[int | None]
    moved_by: Mapped[str]
    reason: Mapped[str | None]
    comparison: Mapped[dict[str, Any] | None]
    moved_at: Mapped[datetime] = mapped_column(default=now)


class _TrafficEntry(Base):
    __abstract__ = True

    # SQLite counts only in an INTEGER, which there has 64 bits.
    number: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer, "sqlite"), primary_key=True
    )


class LoggedPrediction(_TrafficEntry):
    """It belongs to the model, and outlives the version that answered."""

    __tablename__ = "logged_predictions"
    __table_args__ = (
        Index(None, "model", "number"),
        Index(None, "model", "predicted_at"),
        {"sqlite_autoincrement": True},
    )

    model: Mapped[str]
    version: Mapped[int]
    predicted_at: Mapped[datetime]
    request_id: Mapped[str] = mapped_column(index=True)
    caller: Mapped[str]
    id: Mapped[str | None]
    label: Mapped[str]
    decision: Mapped[str | None]
    novelty: Mapped[float | None]
    details: Mapped[dict[str, Any]]
    """The row, and all of the answer that cannot be searched."""


class Tally(_TrafficEntry):
    """How some predicted rows fell into the bins of their version's `Reference`."""

    __tablename__ = "tallies"
    __table_args__ = (Index(None, "version_id", "number"), {"sqlite_autoincrement": True})

    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id", ondelete="CASCADE"))
    counted_at: Mapped[datetime]
    request_id: Mapped[str | None]
    """Null for the rows of several requests."""
    rows: Mapped[int]
    counts: Mapped[bytes]
