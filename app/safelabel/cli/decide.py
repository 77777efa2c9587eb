"""Commands for what to accept, and for what no class explains."""

from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import ApiKey, Limit, Model, Url, Version
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL


def coverage(
    model: Model,
    version: options.ServedVersion = None,
    precision: options.Precision = None,
    cost: options.Costs = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Show how many rows each precision would accept, and each class's precision and recall."""
    client = Client(url, api_key)
    number = client.resolve(model, version)
    found = client.coverage(model, number, precision=precision, cost=options.costs(cost))
    display.say(f"Model {model}, version {number}, on {found.labels:,} held-out labels")
    display.print_table(
        ["precision", "accepted", "probably", "more labels needed"],
        [
            [
                str(level.precision),
                f"{level.share:.0%}",
                "{:.0%} to {:.0%}".format(*level.interval) if level.share else None,
                level.labels_needed,
            ]
            for level in found.items
        ],
    )
    display.print_named("class", found.per_class, "labels", "precision", "recall")


def discoveries(
    model: Model,
    version: Version = "latest",
    limit: Limit = 20,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """List the groups of unlabeled rows that no class explains."""
    groups = Client(url, api_key).discoveries(model, version, limit=limit)
    for group in groups:
        display.say(f"{group.number}. {group.size:,} rows. {group.summary}", style="bold")
        for example in group.examples:
            values = ", ".join(f"{name} = {value}" for name, value in example.values.items())
            display.say(f"   {example.id}: {values:.200}")
    advice = f"`safelabel name-discovery {model} NUMBER LABEL` labels a whole group."
    display.say(advice if groups else "No group of unlabeled rows is unlike every class.")


def name_discovery(
    model: Model,
    number: Annotated[int, typer.Argument(min=1, help="From `safelabel discoveries`.")],
    label: Annotated[str, typer.Argument(help="A new class, or a known one.")],
    version: Version = "latest",
    skip: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A row that does not belong.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="Why.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Your name, for the record.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Give all rows of a discovery one label."""
    stored = Client(url, api_key).name_discovery(
        model, number, label, version, skip=skip, note=note, reviewer=reviewer
    )
    display.say(f"Labeled {len(stored.reviews):,} rows. `safelabel retrain {model}` learns them.")
