"""Listing and deleting datasets, models and jobs, and taking rows out of the service."""

from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import ApiKey, Limit, Model, Url
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL

datasets = typer.Typer(
    help="List, export and delete datasets, and erase rows.", no_args_is_help=True
)
models = typer.Typer(
    help="List, export and delete models and their versions.", no_args_is_help=True
)
jobs = typer.Typer(help="List, cancel and delete training jobs.", no_args_is_help=True)
GROUPS = {"datasets": datasets, "models": models, "jobs": jobs}

Dataset = Annotated[str, typer.Argument(help="The dataset's name.")]
Job = Annotated[str, typer.Argument(help="The job's id.")]


@datasets.command("list")
def list_datasets(url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Show every dataset, oldest first."""
    found = Client(url, api_key).datasets()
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
    Client(url, api_key).save_rows(dataset, options.require_suffix(output, "csv", "parquet"))
    display.say(f"Saved the rows in {output}.")


@datasets.command()
def erase(
    dataset: Dataset,
    ids: Annotated[list[str], typer.Argument(help="The rows' ids.")],
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Erase rows for good, and list the versions whose models still hold their features."""
    outcome = Client(url, api_key).erase(dataset, ids)
    display.warn([f"{dataset} has no row {row!r}." for row in outcome.unknown])
    display.say(f"Rows erased: {outcome.rows:,}.")
    if outcome.datasets:
        display.say(f"They were also erased from: {', '.join(outcome.datasets)}.")
    if outcome.remains:
        display.say(outcome.remains)
    if outcome.versions:
        display.say("These still hold features of erased rows. Retrain, and then delete them:")
        display.print_records(outcome.versions, "model", "version")


@datasets.command("delete")
def delete_dataset(dataset: Dataset, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Delete a dataset that no version was trained on."""
    Client(url, api_key).delete_dataset(dataset)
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
        versions = client.versions(model)
        fields = ("version", "dataset", "method", "rows", "erased_rows", "created_at")
        display.print_records(versions, *fields)
        return
    display.print_table(
        ["name", "versions", "latest", "aliases"],
        [
            [
                each.name,
                each.versions,
                each.latest,
                ", ".join(f"{a}={n}" for a, n in each.aliases.items()),
            ]
            for each in client.models()
        ],
    )


@models.command("export")
def export_model(
    model: Model,
    version: options.ServedVersion = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="Default: MODEL-vNUMBER.safelabel."),
    ] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Save a version as one file, which `safelabel predict` and `safelabel.load` take."""
    client = Client(url, api_key)
    found = client.version(model, client.resolve(model, version))
    output = client.save_model(
        model, output or f"{model}-v{found.version}.safelabel", found.version
    )
    display.say(
        f"Saved version {found.version} of {model} in {output}. It holds features of training rows."
    )
    if found.text_encoder:
        display.say(f"It needs the text encoder {found.text_encoder.name}.")


@models.command("delete")
def delete_model(
    model: Model,
    version: Annotated[str | None, typer.Option(help="Only this one. Default: all.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Delete a model or one version of it, unless an alias points there."""
    if version is None:
        Client(url, api_key).delete_model(model)
        display.say(f"Deleted model {model}.")
    else:
        Client(url, api_key).delete_version(model, version)
        display.say(f"Deleted version {version} of {model}.")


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
    for job in Client(url, api_key).jobs(**wanted):
        submitted = f"{job.created_at:%Y-%m-%d %H:%M:%S}"
        display.say(f"{job.id}  {job.status:<9}  {submitted}  {job.model} on {job.dataset}")


@jobs.command()
def cancel(job: Job, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Stop a job. One that has already ended stays as it is."""
    client = Client(url, api_key)
    display.say(f"Job {job}: {client.cancel(client.job(job)).status}.")


@jobs.command("delete")
def delete_job(job: Job, url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """Forget a job that has ended. The version that it made stays."""
    client = Client(url, api_key)
    client.delete_job(client.job(job))
    display.say(f"Deleted job {job}.")
