"""`safelabel predict`: a model's answers for the rows of a file."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from app.cli import display, options
from app.cli.options import DEFAULT_URL, ApiKey, TableFile, Url
from app.client import Client, Json, file_chunks

_ROWS_SHOWN = 20


def predict(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    file: TableFile,
    version: Annotated[str, typer.Option(help="A number or an alias.")] = "latest",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help="Save all answers in this .csv, .parquet or .json.",
        ),
    ] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
    header_row: options.HeaderRow = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Predict the rows of a table."""
    path = f"/v1/models/{quote(model, safe='')}/versions/{quote(version, safe='')}/predict"
    reading = options.given(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        date_order=date_order,
        sheet=sheet,
        header_row=header_row,
    )
    if output and output.suffix.lower() not in (".csv", ".parquet", ".json"):
        raise typer.BadParameter("must end in .csv, .parquet or .json", param_hint="--output")
    client = Client(url, api_key)
    with display.progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("predicting", total=file.stat().st_size))
        if output:
            query = {**reading, "format": output.suffix.lower()[1:]}
            client.save("POST", path, output, content=file_chunks(file, advance), params=query)
        else:
            answer = client.upload(path, file, advance, params=reading)
    if output:
        display.console().print(f"Saved the predictions in {output}.")
    else:
        _summarise(answer)


def _summarise(answer: Json) -> None:
    for warning in answer["warnings"]:
        display.console(stderr=True).print(f"Warning: {display.plain(warning)}")
    rows = answer["predictions"]
    counts = Counter(row["label"] for row in rows).most_common()
    display.console().print(
        f"Model {answer['model']}, version {answer['version']}, on {len(rows):,} rows: "
        + ", ".join(f"{count:,} {display.plain(label)}" for label, count in counts)
    )
    display.print_table(
        ["id", "label", "probability", "twin", "warnings"],
        [
            [
                row["id"] or number,
                row["label"],
                f"{row['probabilities'][row['label']]:.2f}",
                row["baseline"],
                " ".join(row["warnings"]),
            ]
            for number, row in enumerate(rows[:_ROWS_SHOWN], 1)
        ],
    )
    if len(rows) > _ROWS_SHOWN:
        display.console().print(f"These are the first {_ROWS_SHOWN}. --output saves them all.")
