"""`safelabel keys`, which works on the database itself, so that no key can make another."""

from typing import TYPE_CHECKING, Annotated

import typer

from safelabel.cli import display
from safelabel.schemas.common import Scope
from safelabel.settings import load_settings

if TYPE_CHECKING:
    from safelabel.service.db.engine import Database

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@commands.command()
def create(
    name: Annotated[str, typer.Argument(help="Who holds it. Histories record this name.")],
    scope: Annotated[
        list[Scope] | None, typer.Option(help="Repeat for several. Default: all three.")
    ] = None,
) -> None:
    """Print a new key. Only its hash is stored."""
    from safelabel.service import access

    typer.echo(access.create(_database(), name, scope or list(Scope)))


@commands.command("list")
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


@commands.command()
def revoke(name: str) -> None:
    """Refuse a key from now on."""
    from safelabel.service import access

    access.revoke(_database(), name)
    typer.echo(f"Revoked {name}.")


def _database() -> "Database":
    from safelabel.service.startup import open_database

    settings = load_settings()
    # The first key may be made before the first `serve`. A shared database is migrated on purpose.
    return open_database(settings, upgrade=settings.database_url is None)
