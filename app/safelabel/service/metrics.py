"""Health probes and Prometheus metrics.

The metrics of requests are this process's. The others come from the database.
"""

from collections.abc import Iterator
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from safelabel.schemas.common import Health, Readiness
from safelabel.service.db.engine import UNAVAILABLE
from safelabel.service.http.dependencies import Resources, ResourcesDep
from safelabel.service.http.problems import FULL, full_disks
from safelabel.service.jobs import submission
from safelabel.service.jobs.heartbeats import count_alive
from safelabel.service.models.cache import ModelCache
from safelabel.service.serving import drift
from safelabel.service.serving.recorder import Recorder

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)
_EXAMPLE = {"schema": {"type": "string"}, "example": 'safelabel_jobs{status="queued"} 2.0\n'}

router = APIRouter(tags=["Health"])


class Metrics:
    def __init__(self, resources: Resources, models: ModelCache, recorder: Recorder) -> None:
        self._resources, self._models, self._recorder = resources, models, recorder
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "safelabel_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "safelabel_request_seconds",
            "Time to answer.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        cached = self._models.size
        yield GaugeMetricFamily("safelabel_model_cache_bytes", "Size of loaded models.", cached)
        yield CounterMetricFamily(
            "safelabel_log_dropped", "Rows that could not be logged.", self._recorder.dropped
        )
        shared: list[Metric] = []
        with suppress(*UNAVAILABLE):
            shared = self._from_database()
        yield GaugeMetricFamily("safelabel_database_up", "Whether it answers.", bool(shared))
        yield from shared

    def _from_database(self) -> list[Metric]:
        db, timeout = self._resources.db, self._resources.settings.worker_timeout_seconds
        by_status = GaugeMetricFamily("safelabel_jobs", "Jobs by status.", labels=["status"])
        for status, count in submission.count_by_status(db).items():
            by_status.add_metric([status], count)
        workers = GaugeMetricFamily("safelabel_workers", "Live workers.", count_alive(db, timeout))
        return [by_status, workers, self._disks(), *self._drift()]

    def _disks(self) -> Metric:
        metric = GaugeMetricFamily("safelabel_disk_full", "Whether it is full.", labels=["disk"])
        full = full_disks(self._resources.db)
        for disk in FULL:
            metric.add_metric([disk], disk in full)
        return metric

    def _drift(self) -> list[Metric]:
        labels = ["model", "version"]
        rows = GaugeMetricFamily("safelabel_drift_rows", "Recent rows compared.", labels=labels)
        drifted = GaugeMetricFamily(
            "safelabel_drifted",
            "Whether a column, the predicted classes or novelty drifted.",
            labels=[*labels, "kind", "column"],
        )
        for model, number, found in drift.of_versions_in_service(self._resources.db):
            version = [model, str(number)]
            rows.add_metric(version, found.rows)
            if found.enough_rows:
                drifted.add_metric([*version, "classes", ""], found.classes.drifted)
                drifted.add_metric([*version, "novelty", ""], found.novelty.drifted)
                for column in found.columns:
                    drifted.add_metric([*version, "column", column.name], column.drifted)
        return [rows, drifted]


@router.get(
    "/metrics", response_class=Response, responses={200: {"content": {"text/plain": _EXAMPLE}}}
)
def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


health_router = APIRouter(prefix="/health", tags=["Health"])


@health_router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@health_router.get("/ready")
async def ready(resources: ResourcesDep) -> Readiness:
    """The database answers too. Otherwise 503. A full disk gives the status `disk_full` with 200,
    so that a load balancer goes on sending reads and predictions.
    """
    detail = " ".join(FULL[disk] for disk in await resources.probe(full_disks))
    return Readiness(status="disk_full" if detail else "ok", detail=detail or None)
