"""Arguments that the client commands share."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from safelabel.client.base import DEFAULT_URL, LabeledReading, default_url
from safelabel.errors import InvalidInputError

Model = Annotated[str, typer.Argument(help="The model's name.")]
Version = Annotated[str, typer.Option(help="A number or an alias.")]
ServedVersion = Annotated[
    str | None,
    typer.Option(help="A number, an alias or latest. Default: production, or else latest."),
]
_TABLE = typer.Argument(exists=True, dir_okay=False, help="CSV, JSON, JSON Lines, Parquet or xlsx.")
TableFile = Annotated[Path, _TABLE]
JobFile = Annotated[Path | None, _TABLE]
JobDataset = Annotated[
    str | None,
    typer.Option(help="Use this dataset, after adding the file if any. Default: a new one."),
]
GroupColumn = Annotated[
    str | None, typer.Option(help="Rows with the same value here are held out together.")
]
TimeColumn = Annotated[
    str | None, typer.Option(help="Dates or numbers. Each label is judged by earlier ones.")
]
Precision = Annotated[
    float | None, typer.Option(help="Accept only rows that support this, such as 0.95.")
]
Costs = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS:N", help="Missing that class costs N times another mistake."),
]
IfBetterOn = Annotated[
    str | None,
    typer.Option(metavar="DATASET", help="Move the alias only if it wins on these labels."),
]
Promote = Annotated[
    str | None, typer.Option(metavar="ALIAS", help="Point this alias at the new version.")
]
CallbackUrl = Annotated[str | None, typer.Option(help="To be called when the job ends.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]
ApiKey = Annotated[
    str | None,
    typer.Option(envvar="SAFELABEL_API_KEY", help="Default: the home folder's, for your `serve`."),
]


def _named_or_found(context: typer.Context, url: str) -> str:
    source = context.get_parameter_source("url")
    return default_url() if source and source.name == "DEFAULT" else url


Url = Annotated[
    str,
    typer.Option(
        envvar="SAFELABEL_URL",
        callback=_named_or_found,
        show_default=False,
        help=f"Where the service runs. Default: your running `serve`, or else {DEFAULT_URL}.",
    ),
]


def _reading(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the file")


Separator = Annotated[str | None, _reading("One character, tab or space.")]
Decimal = Annotated[str | None, _reading("The decimal mark: . or ,")]
Encoding = Annotated[str | None, _reading("Such as utf-8 or windows-1251.")]
DateOrder = Annotated[str | None, _reading("dmy, mdy or ymd.")]
Sheet = Annotated[str | None, _reading("The name of a workbook's sheet.")]
HeaderRow = Annotated[int | None, _reading("The row that names the columns, from 1. With 0, none.")]
Quoted = Annotated[
    bool | None, _reading("Whether quotes enclose cells, or are text.", "--quoted/--no-quoted")
]
ExactLabels = Annotated[
    bool | None, _reading("Keep labels' brackets and last stops.", "--exact-labels")
]
Unlabeled = Annotated[str | None, _reading("A label that stands for no label, such as -1.")]
ColumnTypes = Annotated[
    list[str] | None,
    _reading(
        "A column's type: number, category, date, text, vector or ignore.",
        "--column",
        metavar="NAME=TYPE",
    ),
]


def reading(context: typer.Context) -> dict[str, Any]:
    """The reading options that the command was given."""
    return given(context, *LabeledReading.__annotations__)


def given(context: typer.Context, *names: str) -> dict[str, Any]:
    values = {name: context.params.get(name) for name in names}
    return {name: value for name, value in values.items() if value not in (None, (), [])}


def at_the_end(context: typer.Context) -> dict[str, Any]:
    """The options of a job that say what to do once it has ended."""
    if context.params["if_better_on"] and not context.params["promote"]:
        raise typer.BadParameter("it needs --promote", param_hint="--if-better-on")
    return given(context, "promote", "if_better_on", "callback_url")


def require_suffix(output: Path, *allowed: str) -> Path:
    if output.suffix.lower()[1:] not in allowed:
        raise typer.BadParameter(f"must end in .{' or .'.join(allowed)}", param_hint="--output")
    return output


def costs(pairs: list[str] | None) -> dict[str, Any]:
    """The numbers stay text, for whatever predicts to judge."""
    if faulty := [pair for pair in pairs or [] if ":" not in pair]:
        raise InvalidInputError(
            f"cost: {faulty[0]!r} must be a class, a colon and a number, as in fraud:10."
        )
    return {name: cost for name, _, cost in (pair.rpartition(":") for pair in pairs or [])}


def column_types(pairs: list[str] | None) -> dict[str, str]:
    if faulty := [pair for pair in pairs or [] if "=" not in pair]:
        raise typer.BadParameter(f"{faulty[0]!r} is not NAME=TYPE", param_hint="--column")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs or [])}


def parameters(pairs: list[str] | None) -> dict[str, Any]:
    return dict(map(_parameter, pairs or []))


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise typer.BadParameter(f"{pair!r} is not NAME=VALUE", param_hint="--param")
    with suppress(ValueError):
        return name, json.loads(value, parse_constant=str)
    return name, value
