"""The arguments and options that commands share, each defined once.

Options that always come together are the parameters of one function, marked `Shared`. A command
names the set as a single parameter, and is given what that function returns:

    def evaluate(model: Model, file: TableFile, reading: LabeledReading, client: Service): ...
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL
from safelabel.client.connection import given
from safelabel.errors import InvalidInputError

Model = Annotated[str, typer.Argument(help="The model's name.")]
RowId = Annotated[str, typer.Argument(help="The row's id.")]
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
Precision = Annotated[
    float | None, typer.Option(help="Accept only rows that support this, such as 0.95.")
]
Costs = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS:N", help="Missing that class costs N times another mistake."),
]
MinRecall = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS:R", help="Accept at most 1 - R of that class as another."),
]
IfBetterOn = Annotated[
    str | None,
    typer.Option(metavar="DATASET", help="Move the alias only if it wins on these labels."),
]
Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]


@dataclass(frozen=True)
class Shared:
    """Marks a parameter that stands for the options of `build`, but for those in `without`."""

    build: Callable[..., Any]
    without: tuple[str, ...] = ()


def expanded(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as Typer must see it, with each shared set's options in the place of the set.

    Typer's own way to share options, a callback, would only accept them before the command's name.
    """
    parameters: list[Parameter] = []
    sets: dict[str, tuple[Callable[..., Any], list[Parameter]]] = {}
    for name, parameter in signature(command).parameters.items():
        match get_args(parameter.annotation):
            case (_, Shared() as shared):
                build = expanded(shared.build)
                offered = signature(build).parameters.values()
                members = [each for each in offered if each.name not in shared.without]
                sets[name] = build, members
                parameters += members
            case _:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command)
    def run(**values: Any) -> Any:
        for name, (build, members) in sets.items():
            # An option that an enclosing set goes without keeps its default.
            own = {each.name: values.pop(each.name, each.default) for each in members}
            values[name] = build(**own)
        return command(**values)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _service(
    url: Annotated[
        str | None,
        typer.Option(
            envvar="SAFELABEL_URL",
            help=f"Where the service runs. Default: your running `serve`, or else {DEFAULT_URL}.",
        ),
    ] = None,
    api_key: Annotated[
        str | None,
        typer.Option(
            envvar="SAFELABEL_API_KEY", help="Default: the home folder's, for your `serve`."
        ),
    ] = None,
) -> Client:
    return Client(url, api_key)


Service = Annotated[Client, Shared(_service)]


def _file_option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the file")


def _reading(
    separator: Annotated[str | None, _file_option("One character, tab or space.")] = None,
    decimal: Annotated[str | None, _file_option("The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, _file_option("Such as utf-8 or windows-1251.")] = None,
    date_order: Annotated[str | None, _file_option("dmy, mdy or ymd.")] = None,
    sheet: Annotated[str | None, _file_option("The name of a workbook's sheet.")] = None,
    header_row: Annotated[
        int | None, _file_option("The row that names the columns, from 1. With 0, none.")
    ] = None,
    quoted: Annotated[
        bool | None,
        _file_option("Whether quotes enclose cells, or are text.", "--quoted/--no-quoted"),
    ] = None,
) -> dict[str, Any]:
    return given(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        date_order=date_order,
        sheet=sheet,
        header_row=header_row,
        quoted=quoted,
    )


Reading = Annotated[dict[str, Any], Shared(_reading)]


def _labeled_reading(
    *,
    unlabeled: Annotated[
        str | None, _file_option("A label that stands for no label, such as -1.")
    ] = None,
    exact_labels: Annotated[
        bool | None, _file_option("Take labels exactly as written.", "--exact-labels")
    ] = None,
    reading: Reading,
) -> dict[str, Any]:
    return given(unlabeled=unlabeled, exact_labels=exact_labels, **reading)


LabeledReading = Annotated[dict[str, Any], Shared(_labeled_reading)]
VoteReading = Annotated[dict[str, Any], Shared(_labeled_reading, without=("decimal", "date_order"))]
"""A table of votes has neither numbers nor dates."""


def _uploading(
    *,
    known_ids: Annotated[
        Literal["replace", "new"] | None,
        typer.Option(help="With --dataset: whether rows with known ids replace those, or are new."),
    ] = None,
    repeat: Annotated[
        bool | None, typer.Option("--repeat", help="With --dataset: add rows that it has already.")
    ] = None,
    column: Annotated[
        list[str] | None,
        _file_option(
            "A column's type: number, category, date, text, vector or ignore.",
            "--column",
            metavar="NAME=TYPE",
        ),
    ] = None,
    reading: LabeledReading,
) -> dict[str, Any]:
    types = _column_types(column) or None
    return given(known_ids=known_ids, repeat=repeat, columns=types, **reading)


Uploading = Annotated[dict[str, Any], Shared(_uploading)]


def _roles(
    task: Annotated[
        Literal["classification", "regression", "multilabel"] | None,
        typer.Option(help="A label is a class, a number or some tags. Default: a class."),
    ] = None,
    id_column: Annotated[str, typer.Option(help="It names each row.")] = "id",
    label_column: Annotated[str, typer.Option(help="It is empty in unlabeled rows.")] = "label",
    group_column: Annotated[
        str | None, typer.Option(help="Rows with the same value here are held out together.")
    ] = None,
    time_column: Annotated[
        str | None, typer.Option(help="Dates or numbers. Each label is judged by earlier ones.")
    ] = None,
    weak_label_columns: Annotated[
        list[str] | None,
        typer.Option(
            "--weak-label-columns",
            "--weak",
            metavar="A,B",
            help="Columns of labels from rules or a language model.",
        ),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="The classes, whose names stand in for labels of text. To describe one, give it "
            "alone, as NAME=DESCRIPTION.",
        ),
    ] = None,
) -> dict[str, Any]:
    declared = [
        {"name": name, "description": description or None}
        for names, _, description in (each.partition("=") for each in classes or [])
        for name in ([names] if description else _listed([names]))
    ]
    return given(
        weak_label_columns=_listed(weak_label_columns) or None,
        declared_classes=declared or None,
        task=task,
        id_column=id_column,
        label_column=label_column,
        group_column=group_column,
        time_column=time_column,
    )


def _listed(options: list[str] | None) -> list[str]:
    """Of an option that may be repeated, or list its values with commas."""
    return [name.strip() for each in options or [] for name in each.split(",") if name.strip()]


Roles = Annotated[dict[str, Any], Shared(_roles)]


def _after_job(
    promote: Annotated[
        str | None, typer.Option(metavar="ALIAS", help="Point this alias at the new version.")
    ] = None,
    if_better_on: IfBetterOn = None,
    callback_url: Annotated[
        str | None, typer.Option(help="To be called when the job ends.")
    ] = None,
) -> dict[str, Any]:
    if if_better_on and not promote:
        raise typer.BadParameter("it needs --promote", param_hint="--if-better-on")
    return given(promote=promote, if_better_on=if_better_on, callback_url=callback_url)


Seed = Annotated[int, typer.Option(help="For every random choice.")]
AfterJob = Annotated[dict[str, Any], Shared(_after_job)]


def output(help: str) -> Any:
    return typer.Option("--output", "-o", dir_okay=False, help=help)


def require_suffix(file: Path, *allowed: str) -> Path:
    if file.suffix.lower()[1:] not in allowed:
        raise typer.BadParameter(f"must end in .{' or .'.join(allowed)}", param_hint="--output")
    return file


def deciding(
    precision: float | None, cost: list[str] | None, min_recall: list[str] | None
) -> dict[str, Any]:
    return {
        "precision": precision,
        "cost": _by_class("cost", cost, "fraud:10"),
        "min_recall": _by_class("min_recall", min_recall, "fraud:0.9"),
    }


def _by_class(option: str, pairs: list[str] | None, example: str) -> dict[str, str]:
    """The numbers stay text, for whatever predicts to judge."""
    if faulty := [pair for pair in pairs or [] if ":" not in pair]:
        raise InvalidInputError(
            f"{option}: {faulty[0]!r} must be a class, a colon and a number, as in {example}."
        )
    return {name: number for name, _, number in (pair.rpartition(":") for pair in pairs or [])}


def parameters(pairs: list[str] | None) -> dict[str, Any]:
    return dict(map(_parameter, pairs or []))


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise typer.BadParameter(f"{pair!r} is not NAME=VALUE", param_hint="--param")
    with suppress(ValueError):
        return name, json.loads(value, parse_constant=str)
    return name, value


def _column_types(pairs: list[str] | None) -> dict[str, str]:
    if faulty := [pair for pair in pairs or [] if "=" not in pair]:
        raise typer.BadParameter(f"{faulty[0]!r} is not NAME=TYPE", param_hint="--column")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs or [])}
