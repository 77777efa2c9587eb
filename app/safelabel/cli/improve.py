"""Commands that act on the evidence: review, label, retrain and promote."""

from enum import StrEnum
from typing import Annotated

import typer

from safelabel.cli import display, options, train
from safelabel.cli.options import ApiKey, Model, Url, Version
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL


class Action(StrEnum):
    CONFIRM = "confirm"
    RELABEL = "relabel"
    EXCLUDE = "exclude"
    UNDO = "undo"


def review(
    model: Model,
    row: Annotated[str, typer.Argument(help="The row's id.")],
    action: Action,
    label: Annotated[
        str | None, typer.Argument(help="The new or confirmed one. Write -- before one like -1.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="Why.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Your name, for the record.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Confirm, relabel or exclude a row of a model's latest dataset, or undo its last review."""
    client = Client(url, api_key)
    dataset = client.version(model).dataset
    decision = {"id": row, "action": action, "label": label, "note": note}
    client.review(dataset, [decision], reviewer=reviewer)
    display.say(f"Recorded in {dataset}. `safelabel retrain {model}` will honour it.")


def annotate(
    context: typer.Context,
    model: Model,
    file: options.TableFile,
    unlabeled: options.Unlabeled = None,
    exact_labels: options.ExactLabels = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    quoted: options.Quoted = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Add a table of votes (id, annotator, label) to the dataset of a model's latest version."""
    client = Client(url, api_key)
    stored = client.annotate(client.version(model).dataset, file, **options.reading(context))
    display.say(f"Recorded {stored.votes:,} votes. `safelabel retrain {model}` will weigh them.")


def spot_check(
    model: Model,
    version: Version = "latest",
    size: Annotated[int, typer.Option(min=1, help="How many labels you can review.")] = 50,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Draw labels at random to review, or see what their reviews have found."""
    check = Client(url, api_key).spot_check(model, version, draw=size)
    drawn = check.items
    if waiting := [item for item in drawn if item.wrong is None]:
        display.say(f"Confirm or relabel these in order, with `safelabel review {model}`:")
        display.print_records(waiting, "id", "label")
    wrong = sum(bool(item.wrong) for item in drawn)
    display.say(f"Reviewed: {len(drawn) - len(waiting):,} of {len(drawn):,}. Wrong: {wrong:,}.")
    display.say(display.noise(check))


def label_next(
    model: Model,
    version: Version = "latest",
    limit: Annotated[int, typer.Option(min=1, help="How many rows you can label.")] = 20,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """List the unlabeled rows whose labels would help most."""
    rows = Client(url, api_key).label_next(model, version, limit=limit)
    display.print_records(rows, "id", "predicted", "margin", "novelty", "discovery")


def retrain(
    context: typer.Context,
    model: Model,
    version: Version = "latest",
    promote: options.Promote = None,
    if_better_on: options.IfBetterOn = None,
    callback_url: options.CallbackUrl = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Train again with a version's settings, on its dataset as it is now."""
    client = Client(url, api_key)
    old = client.version(model, version)
    request = options.at_the_end(context) | old.model_dump(include={"dataset", "method", "seed"})
    train.finish(client, client.submit(model, params=old.given_params, **request))


def alias(
    model: Model,
    name: Annotated[str, typer.Argument(help="Such as production.")],
    version: Version = "latest",
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    if_better_on: options.IfBetterOn = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Point an alias at a version."""
    client = Client(url, api_key)
    move = client.set_alias(model, name, version, reason=reason, if_better_on=if_better_on)
    display.say(f"{name} now points to version {move.version} of {model}.")
    if contest := move.comparison:
        display.say(
            f"It is {contest.accuracy:.1%} right on {contest.rows:,} rows, and version "
            f"{contest.previous_version} is {contest.previous_accuracy:.1%}."
        )
