"""Commands that run the service, and those for its keys.

Each imports what it needs when called: the client commands start quickly that way, and `serve`
can set thread counts before NumPy reads them.
"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from safelabel.cli import display
from safelabel.errors import SetupError
from safelabel.schemas.common import Scope
from safelabel.service import logs
from safelabel.service.processes import BLAS_THREADS, child_environment, importing
from safelabel.settings import Settings, load_settings

if TYPE_CHECKING:
    from safelabel.service.db.engine import Database


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8000,
    workers: Annotated[
        int, typer.Option(min=0, help="How many workers to start. 0 runs the API alone.")
    ] = 1,
) -> None:
    """Run the service: its page, its API and a worker that trains."""
    settings = _prepare()
    worker_environment = child_environment()
    if workers > 1 and not any(name in os.environ for name in BLAS_THREADS):
        share = max(1, (os.cpu_count() or 1) // workers)
        worker_environment |= dict.fromkeys(BLAS_THREADS, str(share))
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    with importing():
        from safelabel.service.server import run_server

    run_server(settings, host, port, workers, worker_environment)


def worker() -> None:
    """Run one more training worker, on any machine that reaches the database."""
    settings = _prepare()
    with importing():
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


def create_key(
    name: Annotated[str, typer.Argument(help="Who holds it. Histories record this name.")],
    scope: Annotated[
        list[Scope] | None, typer.Option(help="Repeat for several. Default: all three.")
    ] = None,
) -> None:
    """Print a new key. Only its hash is stored."""
    from safelabel.service import access

    typer.echo(access.create(_database(), name, scope or list(Scope)))


def list_keys() -> None:
    """Show every key's name, scopes and dates."""
    from safelabel.service import access

    display.print_table(
        ["name", "scopes", "created", "revoked"],
        [
            [
                key.name,
                " ".join(key.scopes),
                key.created_at.date(),
                key.revoked_at and key.revoked_at.date(),
            ]
            for key in access.list_all(_database())
        ],
    )


def revoke_key(name: str) -> None:
    """Refuse a key from now on."""
    from safelabel.service import access

    access.revoke(_database(), name)
    typer.echo(f"Revoked {name}.")


def _database() -> "Database":
    """Keys are made in the database itself and not over HTTP, so that no key can make another."""
    from safelabel.service.startup import open_database

    settings = load_settings()
    # The first key may be made before the first `serve`. A shared database is migrated on purpose.
    return open_database(settings, upgrade=settings.database_url is None)
