from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from safelabel.datasets.tables import Dataset
from safelabel.db.base import Base, new_id, now

ACTIVE = ("queued", "running")
SPREAD = ""


class Job(Base):
    """What the queue and the workers know of a job. Each kind adds columns to the one table."""

    __tablename__ = "jobs"
    __table_args__ = ({"sqlite_autoincrement": True},)
    __mapper_args__ = {"polymorphic_on": "kind", "with_polymorphic": "*"}  # noqa: RUF012

    sequence: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    kind: Mapped[str] = mapped_column(server_default="training")

    dataset: Mapped[str]
    dataset_id: Mapped[int | None] = mapped_column(
        ForeignKey(Dataset.id, ondelete="SET NULL"), index=True
    )
    last_position: Mapped[int]
    """The dataset's last batch at submission."""
    snapshot: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    """Emptied when the job ends."""
    params: Mapped[dict[str, Any]]
    seed: Mapped[int] = mapped_column(BigInteger)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    fingerprint: Mapped[str]

    status: Mapped[str] = mapped_column(default="queued", index=True)
    stage: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    attempt: Mapped[int] = mapped_column(default=0)
    workflow_id: Mapped[str]
    """The queue entry that may start an attempt. `SPREAD` once the attempt has become steps."""
    worked_seconds: Mapped[float] = mapped_column(server_default="0", default=0.0)
    """In the parts of this attempt that have ended, on all workers together."""
    error: Mapped[str | None]

    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    def finish(self, status: str, error: str | None = None) -> None:
        self.status = self.stage = status
        self.error, self.finished_at, self.snapshot = error, now(), {}


class TrainingJob(Job):
    __mapper_args__ = {"polymorphic_identity": "training"}  # noqa: RUF012

    model: Mapped[str] = mapped_column(nullable=True)
    method: Mapped[str] = mapped_column(nullable=True)
    version: Mapped[int | None]

    submitted_by: Mapped[str | None]
    promote: Mapped[dict[str, Any] | None]
    promotion: Mapped[dict[str, Any] | None]

    callback_url: Mapped[str | None]
    callback_due_at: Mapped[datetime | None] = mapped_column(index=True)
    """Null while no call is owed."""
    callback_attempts: Mapped[int] = mapped_column(server_default="0", default=0)
    callback_error: Mapped[str | None]

    def finish(self, status: str, error: str | None = None) -> None:
        super().finish(status, error)
        self.callback_due_at = self.finished_at if self.callback_url else None

    @property
    def callback(self) -> dict[str, Any] | None:
        if not self.callback_url:
            return None
        is_owed = self.callback_due_at or not self.callback_attempts
        status = "waiting" if is_owed else "failed" if self.callback_error else "delivered"
        return {"status": status, "attempts": self.callback_attempts, "error": self.callback_error}


class ComparisonJob(Job):
    __mapper_args__ = {"polymorphic_identity": "comparison"}  # noqa: RUF012

    methods: Mapped[list[str]] = mapped_column(nullable=True)
    left_out: Mapped[dict[str, Any]] = mapped_column(nullable=True)
    folds: Mapped[int] = mapped_column(nullable=True)
    findings: Mapped[dict[str, Any] | None]


class Step(Base):
    """A part of one attempt at a large job, with a queue entry of its own."""

    __tablename__ = "steps"
    __table_args__ = (Index(None, "job_id", "attempt", "kind"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str]
    attempt: Mapped[int]
    kind: Mapped[str]
    number: Mapped[int]
    """Of a shard among its kind, from 1. The step that waits for them has 0."""
    workflow_id: Mapped[str | None] = mapped_column(index=True)
    """Null until it may start, and once it is done."""
    turn: Mapped[int] = mapped_column(default=0)
    """Rises with every start, as a job's attempt does."""
    done: Mapped[bool] = mapped_column(default=False)
    task: Mapped[dict[str, Any]]
    rows: Mapped[bytes | None] = mapped_column(deferred=True)
    """Parquet: those to work on, and then the result."""


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker_id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    """By the database's clock, since machines' clocks differ."""


AnyJob = TypeVar("AnyJob", bound=Job)
