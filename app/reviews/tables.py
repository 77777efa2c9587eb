from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.datasets.tables import Dataset
from app.db.base import Base, now


class Review(Base):
    """Only ever appended to."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "dataset_id", "id"),)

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
