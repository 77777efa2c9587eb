"""`safelabel train`: from a file to a model, and what it found."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import typer
from rich.progress import Progress

from app.cli import display, options
from app.cli.options import DEFAULT_URL, ApiKey, TableFile, Url
from app.client import Client, Json, ServiceError

_RISKIEST_SHOWN = 10


def train(
    context: typer.Context,
    file: TableFile,
    model: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Add the file to this dataset. Default: a new one.")
    ] = None,
    method: Annotated[str, typer.Option()] = "auto",
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter of the method.")
    ] = None,
    seed: int = 0,
    id_column: str = "id",
    label_column: str = "label",
    column: options.ColumnTypes = None,
    unlabeled: options.Unlabeled = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Upload a table, train on it, and print the verdict and the riskiest labels."""
    client = Client(url, api_key)
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", file.name.split(".")[0]).strip("_-")[:80] or "table"
    dataset = dataset or f"{name}-{uuid4().hex[:8]}"
    request = {"dataset": dataset, "model": model or name, "method": method, "seed": seed}
    request["params"] = dict(_parameter(pair) for pair in param or [])
    columns = options.column_types(column)
    reading = options.reading(context)
    created = _create(client, name=dataset, id_column=id_column, label_column=label_column)
    with display.progress_bar() as bar:
        try:
            if columns:
                client.send("PATCH", f"/v1/datasets/{dataset}", json={"columns": columns})
            _upload(client, dataset, file, reading, bar)
            job = client.submit(request)
        except ServiceError as refusal:
            if created and refusal.status:
                with suppress(ServiceError):
                    client.send("DELETE", f"/v1/datasets/{dataset}")
            raise
        job = follow(client, job, bar)
    summarise(client, options.version_path(job["model"], job["version"]))


def follow(client: Client, job: Json, bar: Progress) -> Json:
    """Show a job's progress until it has succeeded. Ctrl-C cancels it."""
    task, path = bar.add_task("queued", total=1), f"/v1/jobs/{job['id']}"
    try:
        for state in client.follow(job):
            bar.update(task, description=state["stage"], completed=state["progress"])
            job = state
    except KeyboardInterrupt:
        job = client.json("POST", f"{path}/cancel")
    if job["status"] != "succeeded":
        raise ServiceError(job["error"] or "The job was cancelled.")
    return job


def summarise(client: Client, version_path: str) -> None:
    riskiest = client.get(f"{version_path}/samples", labeled=True, limit=_RISKIEST_SHOWN)
    display.print_summary(client.get(version_path), riskiest["items"])


def _create(client: Client, **dataset: str) -> bool:
    """Make the dataset, and say whether it is new."""
    try:
        client.send("POST", "/v1/datasets", json=dataset)
    except ServiceError as error:
        if error.status != 409:
            raise
        return False
    return True


def _upload(client: Client, dataset: str, file: Path, reading: Json, bar: Progress) -> None:
    task = bar.add_task("uploading", total=file.stat().st_size)
    path = f"/v1/datasets/{dataset}/batches"
    batch = client.upload(path, file, lambda sent: bar.advance(task, sent), params=reading)
    display.warn(batch["warnings"], bar.console)


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise typer.BadParameter(f"{pair!r} is not NAME=VALUE", param_hint="--param")
    with suppress(ValueError):
        return name, json.loads(value, parse_constant=str)
    return name, value
