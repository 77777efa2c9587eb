"""The HTTP application, put together from each feature's routes."""

from functools import cache
from importlib.metadata import metadata

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from app.access.schemas import Scope
from app.aliases import routes as aliases
from app.audit import routes as audit
from app.comparisons import routes as comparisons
from app.datasets import routes as datasets
from app.db.engine import Database
from app.inference import routes as inference
from app.jobs import routes as jobs
from app.jobs.queue import Producer
from app.models import routes as models
from app.models.cache import ModelCache
from app.predictions import routes as predictions
from app.reviews import routes as reviews
from app.settings import MEGABYTE, Settings
from app.web import health, metrics, openapi, page, problems
from app.web.body_limit import BodyLimit
from app.web.dependencies import Resources
from app.web.guard import Guard
from app.web.tracing import Tracing

_SECTIONS = ("Datasets", "Jobs", "Comparing methods", "Models", "Predictions", "Audit", "Aliases")


def create_app(settings: Settings, db: Database) -> FastAPI:
    package = metadata("safelabel")
    app = FastAPIOffline(
        title="safelabel",
        summary=package["Summary"],
        version=package["Version"],
        openapi_tags=[{"name": name} for name in _SECTIONS],
        redoc_url=None,
        # Swagger UI would otherwise ask a public validator about the document.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    model_cache = ModelCache(db, settings.model_cache_mb * MEGABYTE)
    app.state.resources = Resources(settings, db, Producer(db), model_cache)
    app.state.metrics = metrics.Metrics(app.state.resources)
    app.add_middleware(BodyLimit, max_upload_mb=settings.max_upload_mb)
    app.add_middleware(Tracing, metrics=app.state.metrics)
    problems.install(app)
    # Routes are tried in order, and predictions are the most frequent.
    for router in (predictions.router, inference.router):
        app.include_router(router, dependencies=[Depends(Guard(Scope.PREDICT))])
    for feature in (datasets, reviews, jobs, comparisons, models, aliases, metrics):
        app.include_router(feature.router, dependencies=[Depends(Guard())])
    app.include_router(audit.router, dependencies=[Depends(Guard(Scope.READ))])
    for router in (health.router, inference.public_router):
        app.include_router(router)
    page.install(app)
    draft = app.openapi
    app.openapi = cache(lambda: openapi.finish(draft()))  # type: ignore[method-assign]
    return app
