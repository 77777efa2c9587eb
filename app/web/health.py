"""Probes for load balancers and orchestrators."""

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from app.db.tables import Blob
from app.schemas import Answer
from app.web.dependencies import DatabaseDep

router = APIRouter(prefix="/health", tags=["Health"])


class Health(Answer):
    status: str = Field(examples=["ok"])


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.get("/ready")
def ready(db: DatabaseDep) -> Health:
    """The database answers too. Otherwise 503."""
    with db.read() as session:
        session.execute(select(Blob.id).limit(1))
    return Health(status="ok")
