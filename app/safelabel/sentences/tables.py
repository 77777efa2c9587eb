from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from safelabel.db.base import Base
from safelabel.db.tables import Blob


class StoredEncoder(Base):
    __tablename__ = "text_encoders"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    width: Mapped[int]
    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id, ondelete="CASCADE"))


class HubName(Base):
    """What the hub gave for a name, so that it is asked only once."""

    __tablename__ = "text_encoder_names"

    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(ForeignKey(StoredEncoder.sha256, ondelete="CASCADE"))
    revision: Mapped[str | None]


class Embedding(Base):
    __tablename__ = "embeddings"

    text_sha256: Mapped[bytes] = mapped_column(primary_key=True)
    """First in the key, or a planner without statistics might read all of an encoder's rows."""
    encoder: Mapped[str] = mapped_column(primary_key=True)
    vector: Mapped[bytes]
    """Little-endian float32."""
    used_at: Mapped[datetime] = mapped_column(index=True)
