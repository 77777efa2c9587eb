from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import Base


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker_id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    """By the database's clock, since machines' clocks differ."""
