"""Probes for load balancers and orchestrators."""

from fastapi import APIRouter

from safelabel.http.dependencies import ResourcesDep
from safelabel.http.readiness import FULL, full_disks
from safelabel.schemas import Health, Readiness

router = APIRouter(prefix="/health", tags=["Health"])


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
