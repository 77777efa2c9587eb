"""Commands about live traffic."""

from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import ApiKey, Limit, Model, Url
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL

_FILTERS = ("request_id", "id", "label", "decision", "min_novelty", "since", "until")
_Moment = Annotated[str | None, typer.Option(help="Such as 2026-03-01T09:30:00Z.")]


def drift(
    model: Model,
    version: options.ServedVersion = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Compare the rows that a version has lately predicted with its training rows."""
    client = Client(url, api_key)
    found = client.drift(model, number := client.resolve(model, version))
    display.say(f"Model {model}, version {number}")
    display.say(found.summary, style="bold")
    if found.drifted:
        display.print_table(["name", "summary"], [list(change) for change in found.changes()])


def set_log(
    model: Model,
    on: Annotated[bool | None, typer.Option("--on/--off", help="Log its predictions.")] = None,
    days: Annotated[int | None, typer.Option(help="How long an entry is kept.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Start or stop a model's prediction log."""
    now = Client(url, api_key).set_log(model, on, days=days)
    state = "on" if now.log_predictions else "off"
    display.say(f"The log of {model} is {state}. Entries are kept for {now.log_days:,} days.")


def log(
    context: typer.Context,
    model: Model,
    request_id: str | None = None,
    id: Annotated[str | None, typer.Option(help="A row's.")] = None,
    label: str | None = None,
    decision: Annotated[str | None, typer.Option(help="accept or refer.")] = None,
    min_novelty: float | None = None,
    since: _Moment = None,
    until: _Moment = None,
    limit: Limit = 20,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="Save all in this .csv or .parquet."),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add all, unlabeled, to the latest version's dataset.")
    ] = False,
    add_to: Annotated[str | None, typer.Option(metavar="DATASET", help="Or to this one.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Search a model's prediction log, save it, or add its rows to a dataset."""
    client, search = Client(url, api_key), options.given(context, *_FILTERS)
    if output:
        client.save_log(model, options.require_suffix(output, "csv", "parquet"), **search)
        display.say(f"Saved the log in {output}.")
    if add and not add_to:
        add_to = client.version(model).dataset
    if add_to:
        done = client.add_logged_rows(model, add_to, **search)
        display.say(f"Added {done.added:,} rows to {add_to}. Known ids: {done.skipped:,}.")
    if not (output or add_to):
        entries = client.log_entries(model, limit, **search)
        display.print_records(
            entries, "predicted_at", "request_id", "version", "id", "label", "decision", "novelty"
        )
