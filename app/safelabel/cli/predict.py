"""`safelabel predict`: a model's answers for the rows of a file."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from safelabel.cli import display, options
from safelabel.cli.options import ApiKey, TableFile, Url
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL
from safelabel.frames import refuse_overwriting
from safelabel.schemas.audit import Explanations
from safelabel.schemas.predictions import Predictions

if TYPE_CHECKING:
    from safelabel.model.file import LocalModel

_ROWS_SHOWN = 20


def predict(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A model's name, or the path of a .safelabel file.")],
    file: TableFile,
    version: options.ServedVersion = None,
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
    text_encoder: Annotated[
        str | None, typer.Option(help="For a model file: a folder with the encoder that it needs.")
    ] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Predict the rows of a table."""
    reading = options.reading(context)
    asked: dict[str, Any] = {**reading, "precision": precision, "cost": options.costs(cost)}
    client, local = Client(url, api_key), _load_if_file(model, text_encoder)
    if explain and (precision is not None or cost or local):
        raise typer.BadParameter(
            "it takes no --precision, --cost or model file", param_hint="--explain"
        )
    if output:
        options.require_suffix(output, *["json"] if explain else ["csv", "parquet", "json"])
        refuse_overwriting(output, file)
    name, number = (local.name, local.version) if local else (model, client.resolve(model, version))
    if explain:
        explanations = client.explain(model, file, number, **reading)
        display.say(f"Model {name}, version {number}")
        _show_explanations(explanations, output)
    elif output:
        save = (
            local.save_predictions
            if local
            else partial(client.save_predictions, model, version=number)
        )
        save(file, output, **asked)
        display.say(f"Model {name}, version {number}")
        display.say(f"Saved the predictions in {output}.")
    else:
        ask = local.predictions if local else partial(client.predictions, model, version=number)
        _summarise(ask(file, **asked))


def _load_if_file(model: str, text_encoder: str | None) -> "LocalModel | None":
    if "/" not in model and not (model.endswith(".safelabel") and Path(model).exists()):
        return None
    from safelabel.model.file import load

    return load(model, text_encoder=text_encoder)


def _show_explanations(answer: Explanations, output: Path | None) -> None:
    if output:
        output.write_text(answer.model_dump_json(), encoding="utf-8")
        display.say(f"Saved the predictions in {output}.")
        return
    for number, row in enumerate(answer.explanations, 1):
        chance = row.probabilities[row.label]
        display.say(f"{row.id or number}: {row.label} ({chance:.2f}) over {row.runner_up}")
        display.warn(row.warnings)
        display.print_records(row.influences, "id", "label", "effect", "weight", "risk")
    display.say(answer.covers)


def _summarise(answer: Predictions) -> None:
    display.warn(answer.warnings)
    rows = answer.predictions
    counts = Counter(row.label for row in rows).most_common()
    display.say(
        f"Model {answer.model}, version {answer.version}, on {len(rows):,} rows: "
        + ", ".join(f"{count:,} {label}" for label, count in counts)
    )
    if decides := rows[0].decision is not None:
        accepted = sum(row.decision == "accept" for row in rows)
        display.say(f"Accepted: {accepted:,}. Referred: {len(rows) - accepted:,}.")
    display.print_table(
        ["id", "label", "probability", *["decision"] * decides, "twin", "warnings"],
        [
            [
                row.id or number,
                row.label,
                f"{row.probabilities[row.label]:.2f}",
                *[row.decision] * decides,
                row.baseline,
                " ".join(row.warnings),
            ]
            for number, row in enumerate(rows[:_ROWS_SHOWN], 1)
        ],
    )
    if len(rows) > _ROWS_SHOWN:
        display.say(f"These are the first {_ROWS_SHOWN}. --output saves them all.")
