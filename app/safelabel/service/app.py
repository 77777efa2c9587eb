"""The HTTP application, put together from each feature's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from importlib.metadata import metadata

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from safelabel.schemas.common import Scope
from safelabel.service import metrics, openapi
from safelabel.service.audit import routes as audit
from safelabel.service.datasets import routes as datasets
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.erasure import routes as erasure
from safelabel.service.http import problems
from safelabel.service.http.dependencies import Guard, Resources
from safelabel.service.http.limits import ConcurrencyLimit, RequestLimits
from safelabel.service.jobs import routes as jobs
from safelabel.service.jobs.queue import Producer
from safelabel.service.jobs.routes import WaitingRoom
from safelabel.service.middleware import Head, Prefix, Tracing
from safelabel.service.models import routes as models
from safelabel.service.models.cache import ModelCache
from safelabel.service.page import routes as page
from safelabel.service.serving import oip
from safelabel.service.serving import routes as serving
from safelabel.service.serving.drift import drop_old_references
from safelabel.service.serving.predicting import Batcher
from safelabel.service.serving.recorder import Recorder
from safelabel.settings import Settings
from safelabel.tables.limits import Limits

_DROP_EVERY_SECONDS = 2


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    dropping = asyncio.create_task(_drop_deleted(app.state.models))
    yield
    dropping.cancel()
    app.state.recorder.flush()


async def _drop_deleted(cache: ModelCache) -> None:
    """Those that were deleted through another process."""
    while True:
        await asyncio.sleep(_DROP_EVERY_SECONDS)
        drop_old_references()
        with suppress(*UNAVAILABLE):
            await asyncio.to_thread(cache.drop_deleted)


def create_app(settings: Settings, db: Database) -> FastAPI:
    package = metadata("safelabel")
    app = FastAPIOffline(
        title="safelabel",
        summary=package["Summary"],
        version=package["Version"],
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
    app.state.batcher = Batcher(db, app.state.models, Limits.of(settings))
    app.state.recorder = Recorder(db)
    app.state.metrics = metrics.Metrics(app.state.resources, app.state.models, app.state.recorder)
    app.add_middleware(ConcurrencyLimit)
    app.add_middleware(RequestLimits, max_upload_mb=settings.max_upload_mb)
    app.add_middleware(Head)
    app.add_middleware(Tracing, metrics=app.state.metrics)
    app.add_middleware(Prefix, prefix=settings.path_prefix)
    problems.install(app)
    # Routes are tried in order, and predictions are the most frequent.
    for guard, routers in (
        (Guard(Scope.PREDICT), (serving.predictions_router, oip.router)),
        (Guard(), (datasets.datasets_router, datasets.audit_router, erasure.datasets_router)),
        (Guard(), (jobs.jobs_router, jobs.comparing_router)),
        (
            Guard(),
            (models.models_router, models.audit_router, models.aliases_router),
        ),
        (Guard(), (audit.audit_router, serving.traffic_router, metrics.router)),
        (Guard(Scope.READ), (audit.reading_router,)),
        (Guard(Scope.PREDICT, Scope.READ), (models.resolving_router,)),
        (None, (metrics.health_router, oip.public_router)),
    ):
        for router in routers:
            app.include_router(router, dependencies=[Depends(guard)] if guard else [])
    page.install(app)
    draft = app.openapi
    app.openapi = lru_cache(lambda: openapi.finish(draft()))  # type: ignore[method-assign]
    return app
