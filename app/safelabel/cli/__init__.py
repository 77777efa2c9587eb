"""The `safelabel` command."""

import sys
import warnings
from collections.abc import Callable

import typer

from safelabel.cli import (
    decide,
    display,
    improve,
    inspect,
    keys,
    manage,
    methods,
    operate,
    predict,
    train,
    watch,
)
from safelabel.errors import SafelabelError, SafelabelWarning

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Operate": (operate.serve, operate.worker, operate.migrate),
    "Learn": (train.train, predict.predict),
    "Choose a method": (methods.methods, methods.compare_methods),
    "Inspect": (
        inspect.samples,
        inspect.why,
        inspect.annotators,
        inspect.compare,
        inspect.evaluate,
        inspect.report,
    ),
    "Improve": (
        improve.review,
        improve.spot_check,
        improve.annotate,
        improve.label_next,
        improve.retrain,
        improve.alias,
    ),
    "Decide": (decide.coverage, decide.discoveries, decide.name_discovery),
    "Watch live traffic": (watch.drift, watch.set_log, watch.log),
}


def main() -> None:
    cli = typer.Typer(
        help="Learn from a few labels and many unlabeled rows, and find the labels that are wrong.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, commands in _PANELS.items():
        for command in commands:
            cli.command(rich_help_panel=panel)(command)
    for name, group in manage.GROUPS.items():
        cli.add_typer(group, name=name, rich_help_panel="Manage")
    cli.add_typer(keys.commands, name="keys", rich_help_panel="Operate")
    warnings.simplefilter("always", SafelabelWarning)
    warnings.showwarning = lambda message, *_, **__: display.warn([message])
    try:
        cli(prog_name="safelabel")
    except SafelabelError as error:
        sys.exit(f"safelabel: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"safelabel: {error.filename}: {error.strerror}")
