"""Listing and deleting datasets, models and jobs, and taking rows out of the service."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from safelabel.cli import display, options
from safelabel.cli.options import DEFAULT_URL, ApiKey, Limit, Model, Url
from safelabel.client import Client

datasets = typer.Typer(
    help="List, export and delete datasets, and erase rows.", no_args_is_help=True
)
models = typer.Typer(help="List and delete models and their versions.", no_args_is_help=True)
jobs = typer.Typer(help="List, cancel and delete training jobs.", no_args_is_help=True)
GROUPS = {"datasets": datasets, "models": models, "jobs": jobs}

Dataset = Annotated[str, typer.Argument(help="The dataset's name.")]
Job = Annotated[str, typer.Argument(help="The job's id.")]


@datasets.command("list")
def list_datasets(url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Show every dataset, oldest first."""
    found = list(Client(url, api_key).items("/v1/datasets"))
    display.print_records(found, "name", "rows", "labeled", "batches", "created_at")


@datasets.command()
def export(
    dataset: Dataset,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="A .csv or .parquet. Default: DATASET-rows.csv."
        ),
    ] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Save the rows as they now stand, with reviews applied."""
    output = output or Path(f"{dataset}-rows.csv")
    query = {"format": options.format_of(output, "csv", "parquet")}
    Client(url, api_key).save("GET", f"{_path('datasets', dataset)}/rows", output, params=query)
    display.say(f"Saved the rows in {output}.")


@datasets.command()
def erase(
    dataset: Dataset,
    ids: Annotated[list[str], typer.Argument(help="The rows' ids.")],
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Erase rows for good, and list the versions whose models still hold their features."""
    path = f"{_path('datasets', dataset)}/erasures"
    outcome = Client(url, api_key).json("POST", path, json={"ids": ids})
    display.warn([f"{dataset} has no row {row!r}." for row in outcome["unknown"]])
    display.say(f"Rows erased: {outcome['rows']:,}.")
    if outcome["versions"]:
        display.say("These still hold features of erased rows. Retrain, and then delete them:")
        display.print_records(outcome["versions"], "model", "version")


@datasets.command("delete")
def delete_dataset(dataset: Dataset, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Delete a dataset that no version was trained on."""
    Client(url, api_key).send("DELETE", _path("datasets", dataset))
    display.say(f"Deleted dataset {dataset}.")


@models.command("list")
def list_models(
    model: Annotated[str | None, typer.Argument(help="Show this one's versions instead.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Show every model, or the versions of one."""
    client = Client(url, api_key)
    if model is not None:
        versions = list(client.items(f"{options.model_path(model)}/versions"))
        fields = ("version", "dataset", "method", "rows", "erased_rows", "created_at")
        display.print_records(versions, *fields)
        return
    found = [
        each | {"aliases": ", ".join(f"{name}={at}" for name, at in each["aliases"].items())}
        for each in client.items("/v1/models")
    ]
    display.print_records(found, "name", "versions", "latest", "aliases")


@models.command("delete")
def delete_model(
    model: Model,
    version: Annotated[str | None, typer.Option(help="Only this one. Default: all.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Delete a model or one version of it, unless an alias points there."""
    is_whole = version is None
    path = options.model_path(model) if is_whole else options.version_path(model, str(version))
    Client(url, api_key).send("DELETE", path)
    display.say(f"Deleted model {model}." if is_whole else f"Deleted version {version} of {model}.")


@jobs.command("list")
def list_jobs(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="Such as running or failed.")] = None,
    dataset: str | None = None,
    model: str | None = None,
    limit: Limit = 20,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Show the newest jobs."""
    wanted = options.given(context, "status", "dataset", "model", "limit")
    # In a table, a narrow terminal would break the id that the other commands need.
    for job in Client(url, api_key).get("/v1/jobs", **wanted)["items"]:
        started = job["created_at"][:19]
        display.say(
            f"{job['id']}  {job['status']:<9}  {started}  {job['model']} on {job['dataset']}"
        )


@jobs.command()
def cancel(job: Job, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Stop a job. One that has already ended stays as it is."""
    status = Client(url, api_key).json("POST", f"{_path('jobs', job)}/cancel")["status"]
    display.say(f"Job {job}: {status}.")


@jobs.command("delete")
def delete_job(job: Job, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Forget a job that has ended. The version that it made stays."""
    Client(url, api_key).send("DELETE", _path("jobs", job))
    display.say(f"Deleted job {job}.")


def _path(kind: str, name: str) -> str:
    return f"/v1/{kind}/{quote(name, safe='')}"
