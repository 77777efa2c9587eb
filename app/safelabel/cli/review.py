"""Commands that improve a dataset's labels: which rows to look at, and what was decided."""

from enum import StrEnum
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import Limit, Model, Service, Version

_Note = Annotated[str | None, typer.Option(help="Why.")]
_Reviewer = Annotated[str | None, typer.Option(help="Your name, for the record.")]


class Action(StrEnum):
    CONFIRM = "confirm"
    RELABEL = "relabel"
    EXCLUDE = "exclude"
    UNDO = "undo"


def review(
    model: Model,
    row: options.RowId,
    action: Action,
    label: Annotated[
        str | None,
        typer.Argument(
            help="The new or confirmed one. Tags go as 'a|b', or '[]'. Write -- before one like -1."
        ),
    ] = None,
    note: _Note = None,
    reviewer: _Reviewer = None,
    *,
    client: Service,
) -> None:
    """Confirm, relabel or exclude a row, or undo its last review."""
    dataset = client.version(model).dataset
    decision = {"id": row, "action": action, "label": label, "note": note}
    client.review(dataset, [decision], reviewer=reviewer)
    display.say(f"Recorded in {dataset}. `safelabel retrain {model}` will honour it.")


def annotate(
    model: Model, file: options.TableFile, reading: options.VoteReading, client: Service
) -> None:
    """Add a table of votes (id, annotator, label) to the dataset of a model's latest version."""
    stored = client.annotate(client.version(model).dataset, file, **reading)
    display.say(f"Recorded {stored.votes:,} votes. `safelabel retrain {model}` will weigh them.")


def spot_check(
    model: Model,
    version: Version = "latest",
    size: Annotated[int, typer.Option(min=1, help="How many labels you can review.")] = 50,
    *,
    client: Service,
) -> None:
    """Draw labels at random to review, or see what their reviews have found."""
    check = client.spot_check(model, version, draw=size)
    drawn = check.items
    if waiting := [item for item in drawn if item.wrong is None]:
        display.say(f"Confirm or relabel these in order, with `safelabel review {model}`:")
        display.print_records(waiting, "id", "label")
    wrong = sum(bool(item.wrong) for item in drawn)
    display.say(f"Reviewed: {len(drawn) - len(waiting):,} of {len(drawn):,}. Wrong: {wrong:,}.")
    display.say(display.noise(check))


def gold_set(
    model: Model,
    size: Annotated[int | None, typer.Option(min=1, help="Draw rows up to so many.")] = None,
    id: Annotated[list[str] | None, typer.Option(help="A row that you drew at random.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="First empty the set.")] = False,
    *,
    client: Service,
) -> None:
    """Draw random rows whose labels alone will judge a model, or see which still lack one."""
    dataset = client.version(model).dataset
    if clear:
        client.delete_gold_set(dataset)
    gold = client.gold_set(dataset, size=size, ids=id or None)
    if not gold.items:
        display.say(f"{dataset} has no gold set. --size draws one.")
        return
    if any(item.label is None for item in gold.items) or size:
        display.say(f"Label these in order, with `safelabel review {model} ID relabel LABEL`.")
        display.say("If a row has a label already, check it.")
        display.print_records(gold.items, "id", "label")
        display.say("The page shows each row, under “Label the gold set”.")
    display.say(f"Of {len(gold.items):,} rows, {gold.counted:,} would judge the next version.")


def label_next(
    model: Model,
    version: Version = "latest",
    limit: Annotated[int, typer.Option(min=1, help="How many rows you can label.")] = 20,
    *,
    client: Service,
) -> None:
    """List the unlabeled rows whose labels would help most."""
    rows = client.label_next(model, version, limit=limit)
    display.print_records(rows, "id", "predicted", "margin", "novelty", "reason", "discovery")


def discoveries(
    model: Model, version: Version = "latest", limit: Limit = 20, *, client: Service
) -> None:
    """List the groups of unlabeled rows that no class explains."""
    groups = client.discoveries(model, version, limit=limit)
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
    note: _Note = None,
    reviewer: _Reviewer = None,
    *,
    client: Service,
) -> None:
    """Give all rows of a discovery one label."""
    stored = client.name_discovery(
        model, number, label, version, skip=skip, note=note, reviewer=reviewer
    )
    display.say(f"Labeled {len(stored.reviews):,} rows. `safelabel retrain {model}` learns them.")
