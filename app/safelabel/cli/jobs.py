"""From a file or a dataset to a job that has ended."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from safelabel.cli import options
from safelabel.client import Client
from safelabel.client.jobs import AnyJob

KnownIds = Annotated[
    Literal["replace", "new"] | None,
    typer.Option(help="With --dataset: whether rows with known ids replace those, or are new."),
]
Repeat = Annotated[
    bool | None, typer.Option("--repeat", help="With --dataset: add rows that it has already.")
]


def name_of(file: Path | None, dataset: str | None) -> str:
    """The file's, made fit for a model, or else the dataset's."""
    if file:
        return re.sub(r"[^A-Za-z0-9_-]+", "-", file.name.split(".")[0]).strip("_-")[:80] or "table"
    if not dataset:
        raise typer.BadParameter("Give a FILE, or the --dataset to use as it is.")
    return dataset


def table(context: typer.Context, file: Path | None, dataset: str | None) -> dict[str, Any]:
    """The dataset that a job is to use, and the file to add first, as the client's options."""
    return {
        "rows": file,
        "dataset": dataset,
        "columns": options.column_types(context.params["column"]) or None,
        **options.given(context, "id_column", "label_column", "group_column", "time_column"),
        **options.given(context, "known_ids", "repeat"),
        **options.reading(context),
    }


def follow(client: Client, job: AnyJob) -> AnyJob:
    """Until it has ended, however it does. Ctrl-C cancels it."""
    try:
        return client.wait(job, check=False)
    except KeyboardInterrupt:
        return client.cancel(job)
