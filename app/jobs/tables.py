from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.datasets.tables import Dataset
from app.db.base import Base, new_id, now

ACTIVE = ("queued", "running")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = ({"sqlite_autoincrement": True},)

    sequence: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)

    dataset: Mapped[str]
    dataset_id: Mapped[int | None] = mapped_column(
        ForeignKey(Dataset.id, ondelete="SET NULL"), index=True
    )
    last_position: Mapped[int]
    """The dataset's last batch at submission."""
    snapshot: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    model: Mapped[str]
    method: Mapped[str]
    params: Mapped[dict[str, Any]]
    seed: Mapped[int] = mapped_column(BigInteger)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    fingerprint: Mapped[str]

    status: Mapped[str] = mapped_column(default="queued", index=True)
    stage: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    attempt: Mapped[int] = mapped_column(default=0)
    workflow_id: Mapped[str]
    """The queue entry that may start an attempt."""
    version: Mapped[int | None]
    error: Mapped[str | None]

    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    def finish(self, status: str, error: str | None = None) -> None:
        self.status = self.stage = status
        self.error, self.finished_at = error, now()
