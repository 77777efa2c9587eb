"""The HTTP application, put together from each feature's routes."""

from functools import cache
from importlib.metadata import metadata

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app.datasets import routes as datasets
from app.db.engine import Database
from app.jobs import routes as jobs
from app.jobs.queue import Producer
from app.models import routes as models
from app.models.cache import ModelCache
from app.predictions import routes as predictions
from app.settings import MEGABYTE, Settings
from app.web import health, openapi, problems
from app.web.dependencies import Resources


def create_app(settings: Settings, db: Database) -> FastAPI:
    package = metadata("safelabel")
    app = FastAPIOffline(
        title="safelabel",
        summary=package["Summary"],
        version=package["Version"],
        redoc_url=None,
        # Swagger UI would otherwise ask a public validator about the document.
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.resources = Resources(
        settings, db, Producer(db), ModelCache(db, settings.model_cache_mb * MEGABYTE)
    )
    problems.install(app)
    for feature in (datasets, jobs, models, predictions, health):
        app.include_router(feature.router)
    draft = app.openapi
    app.openapi = cache(lambda: openapi.finish(draft()))  # type: ignore[method-assign]
    return app
