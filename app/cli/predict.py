"""`safelabel predict`: a model's answers for the rows of a file."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from app.cli import display
from app.cli.options import DEFAULT_URL, ApiKey, TableFile, Url
from app.client import Client, Json

_ROWS_SHOWN = 20


def predict(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    file: TableFile,
    version: Annotated[str, typer.Option(help="A number or an alias.")] = "latest",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Save all answers here.")
    ] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Predict the rows of a table."""
    path = f"/v1/models/{quote(model, safe='')}/versions/{quote(version, safe='')}/predict"
    with display.progress_bar() as bar:
        task = bar.add_task("predicting", total=file.stat().st_size)
        answer = Client(url, api_key).upload(path, file, lambda sent: bar.advance(task, sent))
    if output:
        output.write_text(json.dumps(answer))
    _summarise(answer)


def _summarise(answer: Json) -> None:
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
