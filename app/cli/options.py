"""Arguments that the client commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_URL = "http://127.0.0.1:8000"

TableFile = Annotated[
    Path,
    typer.Argument(exists=True, dir_okay=False, help="CSV, JSON, JSON Lines, Parquet or xlsx."),
]
Url = Annotated[str, typer.Option(envvar="SAFELABEL_URL", help="Where the service runs.")]
ApiKey = Annotated[
    str | None, typer.Option(envvar="SAFELABEL_API_KEY", help="If the service asks for one.")
]


def _reading(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the file")


Separator = Annotated[str | None, _reading("One character, or tab.")]
Decimal = Annotated[str | None, _reading("The decimal mark: . or ,")]
Encoding = Annotated[str | None, _reading("Such as utf-8 or windows-1251.")]
DateOrder = Annotated[str | None, _reading("dmy, mdy or ymd.")]
Sheet = Annotated[str | None, _reading("The name of a workbook's sheet.")]
HeaderRow = Annotated[int | None, _reading("The row that names the columns, from 1.")]
Unlabeled = Annotated[str | None, _reading("A label that stands for no label, such as -1.")]
ColumnTypes = Annotated[
    list[str] | None,
    _reading(
        "A column's type: number, category, date, text, vector or ignore.",
        "--column",
        metavar="NAME=TYPE",
    ),
]


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def column_types(pairs: list[str] | None) -> dict[str, str]:
    if faulty := [pair for pair in pairs or [] if "=" not in pair]:
        raise typer.BadParameter(f"{faulty[0]!r} is not NAME=TYPE", param_hint="--column")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs or [])}
