"""Commands that run the service.

Each imports what it needs when called: the client commands start quickly that way, and `serve`
can set thread counts before NumPy reads them.
"""

import os
import sys
from typing import Annotated

import typer

from safelabel.errors import SetupError
from safelabel.service import logs
from safelabel.service.processes import BLAS_THREADS, child_environment
from safelabel.settings import Settings, load_settings


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="0 runs the API alone.")] = 1,
) -> None:
    """Migrate the database, then run the API and its training workers."""
    settings = _prepare()
    worker_environment = child_environment()
    if workers > 1 and not any(name in os.environ for name in BLAS_THREADS):
        share = max(1, (os.cpu_count() or 1) // workers)
        worker_environment |= dict.fromkeys(BLAS_THREADS, str(share))
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    from safelabel.service.server import run_server

    run_server(settings, host, port, workers, worker_environment)


def worker() -> None:
    """Run one more training worker, on any machine that reaches the database."""
    settings = _prepare()
    from safelabel.service.jobs.worker import run_worker
    from safelabel.service.startup import open_database

    run_worker(settings, open_database(settings, upgrade=False))


def migrate() -> None:
    """Bring the database up to date."""
    settings = _prepare()
    from safelabel.service.startup import open_database

    open_database(settings, upgrade=True).close()
    typer.echo("The database is up to date.")


def _prepare() -> Settings:
    if sys.platform == "win32":
        raise SetupError("The service does not run on Windows. Use WSL or Docker.")
    # Arrow would set 1 GB aside as it loads, which counts against a limit on the address space.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    settings = load_settings()
    logs.configure(settings)
    return settings
