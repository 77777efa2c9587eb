"""`safelabel train`: from a file to a model, and what it found."""

from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, jobs, options
from safelabel.cli.options import ApiKey, Url
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL
from safelabel.client.jobs import require_success
from safelabel.schemas.jobs import JobAnswer


def train(
    context: typer.Context,
    file: options.JobFile = None,
    model: Annotated[
        str | None, typer.Option(help="Default: the name of the file, or else of the dataset.")
    ] = None,
    dataset: options.JobDataset = None,
    method: Annotated[str, typer.Option(help="One of `safelabel methods`.")] = "auto",
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter of the method.")
    ] = None,
    seed: int = 0,
    id_column: str = "id",
    label_column: str = "label",
    group_column: options.GroupColumn = None,
    time_column: options.TimeColumn = None,
    annotations: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of votes: id, annotator, label."),
    ] = None,
    promote: options.Promote = None,
    if_better_on: options.IfBetterOn = None,
    callback_url: options.CallbackUrl = None,
    known_ids: jobs.KnownIds = None,
    repeat: jobs.Repeat = None,
    column: options.ColumnTypes = None,
    unlabeled: options.Unlabeled = None,
    exact_labels: options.ExactLabels = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    quoted: options.Quoted = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Upload a table, train on it, and print the verdict and the riskiest labels.

    Training a model again keeps the reviews of the rows that the file still has.
    """
    request = jobs.table(context, file, dataset) | options.at_the_end(context)
    request |= {"method": method, "params": options.parameters(param), "seed": seed}
    client, name = Client(url, api_key), model or jobs.name_of(file, dataset)
    finish(client, client.submit(name, annotations=annotations, **request))


def finish(client: Client, queued: JobAnswer) -> None:
    """Follow a training job to its end, and print what it found."""
    require_success(job := jobs.follow(client, queued))
    model, number = job.model, str(job.version)
    display.print_summary(client.version(model, number), client.riskiest(model, number))
    if job.promotion:
        display.say(job.promotion.detail, style="bold")
