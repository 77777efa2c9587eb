"""`safelabel train`: from a file to a model, and what it found."""

from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, jobs, options
from safelabel.cli.options import DEFAULT_URL, ApiKey, Url
from safelabel.client import Client, Json

ROUTE = "/v1/jobs"
_RISKIEST_SHOWN = 10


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
    """Upload a table, train on it, and print the verdict and the riskiest labels."""
    client, source = Client(url, api_key), jobs.Source.of(context, file, dataset, annotations)
    params = options.parameters(param)
    request = {"model": model or source.name, "method": method, "params": params, "seed": seed}
    finish(client, jobs.submit(client, ROUTE, source, request | options.at_the_end(context)))


def finish(client: Client, queued: Json) -> None:
    """Follow a training job to its end, and print what it found."""
    job = jobs.follow(client, ROUTE, queued)
    jobs.require_success(job)
    path = options.version_path(job["model"], job["version"])
    riskiest = client.get(f"{path}/samples", labeled=True, limit=_RISKIEST_SHOWN)
    display.print_summary(client.get(path), riskiest["items"])
    if promotion := job["promotion"]:
        display.say(promotion["detail"], style="bold")
