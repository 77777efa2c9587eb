"""Probes for load balancers and orchestrators."""

from fastapi import APIRouter
from pydantic import Field

from safelabel.http.dependencies import ResourcesDep
from safelabel.http.readiness import FULL, full_disks
from safelabel.schemas import Answer

router = APIRouter(prefix="/health", tags=["Health"])


class Health(Answer):
    status: str = Field(examples=["ok"])


class Readiness(Health):
    detail: str | None = Field(
        None,
        description="Which disk is full, with the status `disk_full`.",
        exclude_if=lambda detail: detail is None,
    )


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.get("/ready")
async def ready(resources: ResourcesDep) -> Readiness:
    """The database answers too. Otherwise 503. A full disk gives the status `disk_full` with 200,
    so that a load balancer goes on sending reads and predictions.
    """
    detail = " ".join(FULL[disk] for disk in await resources.probe(full_disks))
    return Readiness(status="disk_full" if detail else "ok", detail=detail or None)
