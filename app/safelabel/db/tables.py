from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, true
from sqlalchemy.orm import Mapped, mapped_column

from safelabel.db.base import Base, new_id, now


class Blob(Base):
    __tablename__ = "blobs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    size: Mapped[int] = mapped_column(BigInteger)
    owned: Mapped[bool] = mapped_column(default=False, index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class OwedScrub(Base):
    __tablename__ = "owed_scrubs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    whole: Mapped[bool] = mapped_column(server_default=true())
    """Whether the whole file is to be written anew."""
    tried_at: Mapped[datetime] = mapped_column(default=now)


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    blob_id: Mapped[str] = mapped_column(
        ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]
