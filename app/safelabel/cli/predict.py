"""`safelabel predict`: a model's answers for the rows of a file."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import DEFAULT_URL, ApiKey, TableFile, Url
from safelabel.client import Client, Json, file_chunks

_ROWS_SHOWN = 20


def predict(
    context: typer.Context,
    model: options.Model,
    file: TableFile,
    version: options.Version = "latest",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help="Save all answers in this .csv, .parquet or .json.",
        ),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the labels that moved each of a few rows most.")
    ] = False,
    precision: options.Precision = None,
    cost: options.Costs = None,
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
    """Predict the rows of a table."""
    path = f"{options.version_path(model, version)}/{'explain' if explain else 'predict'}"
    if explain and (precision is not None or cost):
        raise typer.BadParameter("it takes no --precision or --cost", param_hint="--explain")
    query = options.reading(context) | options.given(context, "precision", "cost")
    if output and explain:
        options.format_of(output, "json")
    elif output:
        query["format"] = options.format_of(output, "csv", "parquet", "json")
    client = Client(url, api_key)
    with display.progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("predicting", total=file.stat().st_size))
        if output:
            client.save("POST", path, output, content=file_chunks(file, advance), params=query)
        else:
            answer = client.upload(path, file, advance, params=query)
    if output:
        display.say(f"Saved the predictions in {output}.")
    elif explain:
        _show_explanations(answer["explanations"])
        display.say(answer["covers"])
    else:
        _summarise(answer)


def _show_explanations(explanations: list[Json]) -> None:
    for number, row in enumerate(explanations, 1):
        chance = row["probabilities"][row["label"]]
        display.say(f"{row['id'] or number}: {row['label']} ({chance:.2f}) over {row['runner_up']}")
        display.warn(row["warnings"])
        display.print_records(row["influences"], "id", "label", "effect", "weight", "risk")


def _summarise(answer: Json) -> None:
    display.warn(answer["warnings"])
    rows = answer["predictions"]
    counts = Counter(row["label"] for row in rows).most_common()
    display.say(
        f"Model {answer['model']}, version {answer['version']}, on {len(rows):,} rows: "
        + ", ".join(f"{count:,} {label}" for label, count in counts)
    )
    if decides := rows[0]["decision"] is not None:
        accepted = sum(row["decision"] == "accept" for row in rows)
        display.say(f"Accepted: {accepted:,}. Referred: {len(rows) - accepted:,}.")
    display.print_table(
        ["id", "label", "probability", *["decision"] * decides, "twin", "warnings"],
        [
            [
                row["id"] or number,
                row["label"],
                f"{row['probabilities'][row['label']]:.2f}",
                *[row["decision"]] * decides,
                row["baseline"],
                " ".join(row["warnings"]),
            ]
            for number, row in enumerate(rows[:_ROWS_SHOWN], 1)
        ],
    )
    if len(rows) > _ROWS_SHOWN:
        display.say(f"These are the first {_ROWS_SHOWN}. --output saves them all.")
