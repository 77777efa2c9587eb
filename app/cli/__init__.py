"""The `safelabel` command."""

import sys

import typer

from app.cli import keys, operate, predict, train
from app.errors import SafelabelError


def main() -> None:
    cli = typer.Typer(
        help="Learn from a few labels and many unlabeled rows, and find the labels that are wrong.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for command in (operate.serve, operate.worker, operate.migrate, train.train, predict.predict):
        cli.command()(command)
    cli.add_typer(keys.commands, name="keys")
    try:
        cli(prog_name="safelabel")
    except SafelabelError as error:
        sys.exit(f"safelabel: {error}")
