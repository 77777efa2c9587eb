"""The `safelabel` command."""

import sys
import warnings
from collections.abc import Callable

import typer

from safelabel.cli import audit, display, manage, operate, predict, review, train
from safelabel.cli.options import expanded
from safelabel.errors import SafelabelError, SafelabelWarning

Command = Callable[..., None]

_PANELS: dict[str, tuple[Command, ...]] = {
    "Start here": (
        operate.serve,
        train.train,
        audit.samples,
        review.review,
        train.retrain,
        predict.predict,
    ),
    "Find what is wrong": (
        audit.why,
        audit.findings,
        review.spot_check,
        audit.sources,
        audit.annotators,
        audit.pairs,
        audit.report,
    ),
    "Add labels": (
        review.label_next,
        review.gold_set,
        review.discoveries,
        review.name_discovery,
        review.annotate,
    ),
    "Judge a model": (
        audit.evaluate,
        predict.coverage,
        audit.curves,
        audit.importance,
        audit.compare,
    ),
    "Put a model to work": (manage.alias, predict.drift, predict.set_log, predict.log),
    "Try other methods": (train.methods, train.compare_methods),
    "Run the service": (operate.worker, operate.migrate),
}
_STORED = "List, export and delete"


def main() -> None:
    warnings.simplefilter("always", SafelabelWarning)
    warnings.showwarning = lambda message, *_, **__: display.warn([message])
    try:
        commands()(prog_name="safelabel")
    except SafelabelError as error:
        sys.exit(f"safelabel: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"safelabel: {error.filename}: {error.strerror}")


def commands() -> typer.Typer:
    cli = typer.Typer(
        help="Learn from a few labels and many unlabeled rows, and find the labels that are wrong.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, its in _PANELS.items():
        for command in its:
            cli.command(rich_help_panel=panel)(expanded(command))

    def add_group(name: str, panel: str, help: str, **verbs: Command) -> None:
        group = typer.Typer(help=help, no_args_is_help=True)
        for verb, command in verbs.items():
            group.command(verb)(expanded(command))
        cli.add_typer(group, name=name, rich_help_panel=panel)

    add_group(
        "datasets",
        _STORED,
        "List, export and delete datasets, and erase rows.",
        list=manage.list_datasets,
        export=manage.export_dataset,
        erase=manage.erase_rows,
        delete=manage.delete_dataset,
    )
    add_group(
        "models",
        _STORED,
        "List, export and delete models and their versions.",
        list=manage.list_models,
        export=manage.export_model,
        delete=manage.delete_model,
    )
    add_group(
        "jobs",
        _STORED,
        "List, cancel and delete training jobs.",
        list=manage.list_jobs,
        cancel=manage.cancel_job,
        delete=manage.delete_job,
    )
    add_group(
        "keys",
        "Run the service",
        "Make, list and revoke API keys.",
        create=operate.create_key,
        list=operate.list_keys,
        revoke=operate.revoke_key,
    )
    return cli
