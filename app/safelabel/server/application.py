"""The HTTP application, put together from each feature's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.metadata import metadata

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from safelabel.access.schemas import Scope
from safelabel.audit import routes as audit
from safelabel.comparisons import routes as comparisons
from safelabel.datasets import routes as datasets
from safelabel.datasets.annotations import routes as annotations
from safelabel.datasets.previews import routes as previews
from safelabel.datasets.reviews import routes as reviews
from safelabel.datasets.rows import routes as rows
from safelabel.db.engine import UNAVAILABLE, Database
from safelabel.erasures import routes as erasures
from safelabel.http import problems
from safelabel.http.dependencies import Resources
from safelabel.http.guard import Guard
from safelabel.http.request_limits import RequestLimits
from safelabel.http.turns import Turns
from safelabel.jobs import routes as jobs
from safelabel.jobs.queue import Producer
from safelabel.jobs.waiting import WaitingRoom
from safelabel.models import routes as models
from safelabel.models.aliases import routes as aliases
from safelabel.models.cache import ModelCache
from safelabel.models.discoveries import routes as discoveries
from safelabel.models.spot_checks import routes as spot_checks
from safelabel.monitoring import routes as monitoring
from safelabel.monitoring.recorder import Recorder
from safelabel.monitoring.tallies import drop_old_references
from safelabel.oip import routes as oip
from safelabel.predictions import routes as predictions
from safelabel.predictions.express import Express
from safelabel.promotions import routes as promotions
from safelabel.server import health, metrics, openapi, page
from safelabel.server.head import Head
from safelabel.server.prefix import Prefix
from safelabel.server.tracing import Tracing
from safelabel.settings import Settings

_DROP_EVERY_SECONDS = 2
_SECTIONS = (
    "Datasets",
    "Jobs",
    "Comparing methods",
    "Models",
    "Predictions",
    "Audit",
    "Live traffic",
    "Aliases",
)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    dropping = asyncio.create_task(_drop_deleted(app.state.models))
    yield
    dropping.cancel()
    app.state.recorder.flush()


async def _drop_deleted(models: ModelCache) -> None:
    """Those that were deleted through another process."""
    while True:
        await asyncio.sleep(_DROP_EVERY_SECONDS)
        drop_old_references()
        with suppress(*UNAVAILABLE):
            await asyncio.to_thread(models.drop_deleted)


def create_app(settings: Settings, db: Database) -> FastAPI:
    package = metadata("safelabel")
    app = FastAPIOffline(
        title="safelabel",
        summary=package["Summary"],
        version=package["Version"],
        openapi_tags=[{"name": name} for name in _SECTIONS],
        lifespan=_lifespan,
        redoc_url=None,
        # Swagger UI would otherwise ask a public validator about the document.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.resources = Resources(settings, db)
    app.state.queue = Producer(db)
    app.state.waiting_room = WaitingRoom(db, app.state.resources.stopping)
    app.state.models = ModelCache(db, settings)
    app.state.express = Express(app.state.resources, app.state.models)
    app.state.recorder = Recorder(db)
    app.state.metrics = metrics.Metrics(app.state.resources, app.state.models, app.state.recorder)
    app.add_middleware(Turns)
    app.add_middleware(RequestLimits, max_upload_mb=settings.max_upload_mb)
    app.add_middleware(Head)
    app.add_middleware(Tracing, metrics=app.state.metrics)
    app.add_middleware(Prefix, prefix=settings.path_prefix)
    problems.install(app)
    # Routes are tried in order, and predictions are the most frequent.
    for router in (predictions.router, oip.router):
        app.include_router(router, dependencies=[Depends(Guard(Scope.PREDICT))])
    for feature in (
        datasets,
        previews,
        annotations,
        reviews,
        rows,
        erasures,
        jobs,
        comparisons,
        models,
        spot_checks,
        discoveries,
        monitoring,
        promotions,
        aliases,
        metrics,
    ):
        app.include_router(feature.router, dependencies=[Depends(Guard())])
    app.include_router(models.of_datasets, dependencies=[Depends(Guard())])
    app.include_router(audit.router, dependencies=[Depends(Guard(Scope.READ))])
    app.include_router(
        aliases.resolving_router, dependencies=[Depends(Guard(Scope.PREDICT, Scope.READ))]
    )
    for router in (health.router, oip.public_router):
        app.include_router(router)
    page.install(app)
    draft = app.openapi
    app.openapi = cache(lambda: openapi.finish(draft()))  # type: ignore[method-assign]
    return app
