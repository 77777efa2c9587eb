"""Commands that list, export and delete datasets, models and jobs, and move aliases."""

from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import Limit, Model, Service, Version
from safelabel.client.connection import given

Dataset = Annotated[str, typer.Argument(help="The dataset's name.")]
Job = Annotated[str, typer.Argument(help="The job's id.")]


def list_datasets(client: Service) -> None:
    """Show every dataset, oldest first."""
    found = client.datasets()
    display.print_records(found, "name", "rows", "labeled", "batches", "created_at")


def export_dataset(
    dataset: Dataset,
    output: Annotated[
        Path | None, options.output("A .csv or .parquet. Default: DATASET-rows.csv.")
    ] = None,
    *,
    client: Service,
) -> None:
    """Save the rows as they now stand, with reviews applied."""
    output = output or Path(f"{dataset}-rows.csv")
    client.save_rows(dataset, options.require_suffix(output, "csv", "parquet"))
    display.say(f"Saved the rows in {output}.")


def erase_rows(
    dataset: Dataset,
    ids: Annotated[list[str], typer.Argument(help="The rows' ids.")],
    client: Service,
) -> None:
    """Erase rows for good, and list the versions whose models still hold their features."""
    outcome = client.erase(dataset, ids)
    display.warn([f"{dataset} has no row {row!r}." for row in outcome.unknown])
    display.say(f"Rows erased: {outcome.rows:,}.")
    if outcome.datasets:
        display.say(f"They were also erased from: {', '.join(outcome.datasets)}.")
    if outcome.remains:
        display.say(outcome.remains)
    if outcome.versions:
        display.say("These still hold features of erased rows. Retrain, and then delete them:")
        display.print_records(outcome.versions, "model", "version")


def delete_dataset(dataset: Dataset, client: Service) -> None:
    """Delete a dataset that no version was trained on."""
    client.delete_dataset(dataset)
    display.say(f"Deleted dataset {dataset}.")


def list_models(
    model: Annotated[str | None, typer.Argument(help="Show this one's versions instead.")] = None,
    *,
    client: Service,
) -> None:
    """Show every model, or the versions of one."""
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


def export_model(
    model: Model,
    version: options.ServedVersion = None,
    output: Annotated[Path | None, options.output("Default: MODEL-vNUMBER.safelabel.")] = None,
    *,
    client: Service,
) -> None:
    """Save a version as one file, which `safelabel predict` and `safelabel.load` take."""
    found = client.version(model, client.resolve(model, version))
    output = client.save_model(
        model, output or f"{model}-v{found.version}.safelabel", found.version
    )
    display.say(
        f"Saved version {found.version} of {model} in {output}. It holds features of training rows."
    )
    if found.text_encoder:
        display.say(f"It needs the text encoder {found.text_encoder.name}.")


def alias(
    model: Model,
    name: Annotated[str, typer.Argument(help="Such as production.")],
    version: Version = "latest",
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    if_better_on: options.IfBetterOn = None,
    *,
    client: Service,
) -> None:
    """Point an alias at a version."""
    move = client.set_alias(model, name, version, reason=reason, if_better_on=if_better_on)
    display.say(f"{name} now points to version {move.version} of {model}.")
    if scores := move.comparison:
        display.say(
            f"It is {scores.accuracy:.1%} right on {scores.rows:,} rows, and version "
            f"{scores.previous_version} is {scores.previous_accuracy:.1%}."
        )


def delete_model(
    model: Model,
    version: Annotated[str | None, typer.Option(help="Only this one. Default: all.")] = None,
    *,
    client: Service,
) -> None:
    """Delete a model or one version of it, unless an alias points there."""
    if version is None:
        client.delete_model(model)
        display.say(f"Deleted model {model}.")
    else:
        client.delete_version(model, version)
        display.say(f"Deleted version {version} of {model}.")


def list_jobs(
    status: Annotated[str | None, typer.Option(help="Such as running or failed.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Only those on this dataset.")] = None,
    model: Annotated[str | None, typer.Option(help="Only those of this model.")] = None,
    limit: Limit = 20,
    *,
    client: Service,
) -> None:
    """Show the newest jobs."""
    wanted = given(status=status, dataset=dataset, model=model, limit=limit)
    # In a table, a narrow terminal would break the id that the other commands need.
    for job in client.jobs(**wanted):
        submitted = f"{job.created_at:%Y-%m-%d %H:%M:%S}"
        display.say(f"{job.id}  {job.status:<9}  {submitted}  {job.model} on {job.dataset}")


def cancel_job(job: Job, client: Service) -> None:
    """Stop a job. One that has already ended stays as it is."""
    display.say(f"Job {job}: {client.cancel(client.job(job)).status}.")


def delete_job(job: Job, client: Service) -> None:
    """Forget a job that has ended. The version that it made stays."""
    client.delete_job(client.job(job))
    display.say(f"Deleted job {job}.")
