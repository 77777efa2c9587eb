"""Commands for a model in service: its predictions, their log, and drift."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from safelabel.cli import display, options
from safelabel.cli.options import Limit, Model, Service, TableFile
from safelabel.client.connection import given
from safelabel.frames import refuse_overwriting
from safelabel.schemas.audit import Explanations
from safelabel.schemas.predictions import Predictions, RowPrediction

if TYPE_CHECKING:
    from safelabel.model.file import LocalModel

_ROWS_SHOWN, _CLASSES_SHOWN = 20, 3
_Moment = Annotated[str | None, typer.Option(help="Such as 2026-03-01T09:30:00Z.")]


def predict(
    model: Annotated[str, typer.Argument(help="A model's name, or the path of a .safelabel file.")],
    file: TableFile,
    version: options.ServedVersion = None,
    output: Annotated[
        Path | None, options.output("Save all answers in this .csv, .parquet or .json.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the labels that moved each of a few rows most.")
    ] = False,
    precision: options.Precision = None,
    cost: options.Costs = None,
    min_recall: options.MinRecall = None,
    coverage: Annotated[
        float | None, typer.Option(help="Of a number's interval. Default: 0.9.")
    ] = None,
    *,
    reading: options.Reading,
    text_encoder: Annotated[
        str | None, typer.Option(help="For a model file: a folder with the encoder that it needs.")
    ] = None,
    client: Service,
) -> None:
    """Predict the rows of a table."""
    asked: dict[str, Any] = {**reading, **options.deciding(precision, cost, min_recall)}
    asked["coverage"] = coverage
    local = _load_if_file(model, text_encoder)
    if explain and (precision is not None or cost or min_recall or local):
        raise typer.BadParameter(
            "it takes no --precision, --cost, --min-recall or model file", param_hint="--explain"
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
        _summarise_saved(output)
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
        chance = max((row.probabilities or {}).values())
        display.say(f"{row.id or number}: {row.label} ({chance:.2f}) over {row.runner_up}")
        display.warn(row.warnings)
        display.print_records(row.influences, "id", "label", "effect", "weight", "risk")
    display.say(answer.covers)


def _summarise(answer: Predictions) -> None:
    display.warn(answer.warnings)
    rows = answer.predictions
    counts = Counter(name for row in rows for name in row.labels or filter(None, [row.label]))
    tally = ", ".join(f"{count:,} {label}" for label, count in counts.most_common())
    scored = f"Model {answer.model}, version {answer.version}, on {len(rows):,} rows"
    display.say(f"{scored}: {tally}" if tally else f"{scored}.")
    if decides := rows[0].decision is not None:
        _count_decisions(row.decision for row in rows)
        if worst := _worst(answer.accepted_wrongly):
            display.say(f"Expect these to be accepted as another class: {worst}.")
    display.print_table(
        ["id", *_answer_of(rows[0]), *["decision"] * decides, "baseline", "warnings"],
        [
            [
                row.id or number,
                *_answer_of(row).values(),
                *[row.decision] * decides,
                row.baseline,
                " ".join(row.warnings),
            ]
            for number, row in enumerate(rows[:_ROWS_SHOWN], 1)
        ],
    )
    if len(rows) > _ROWS_SHOWN:
        display.say(f"These are the first {_ROWS_SHOWN}. --output saves them all.")


def _summarise_saved(file: Path) -> None:
    """Nobody looks for warnings in a file. A table has those about the whole in its first row."""
    from pyarrow import csv, parquet  # Slow to import.

    if file.suffix.lower() == ".json":
        answer = Predictions.model_validate_json(file.read_bytes())
        display.warn(answer.warnings)
        _count_decisions(row.decision for row in answer.predictions)
        return
    wanted = ["warnings", "decision"]
    if file.suffix.lower() == ".csv":
        columns = csv.ConvertOptions(include_columns=wanted, include_missing_columns=True)
        table = csv.read_csv(file, None, csv.ParseOptions(newlines_in_values=True), columns)
    else:
        table = parquet.ParquetFile(file).read(wanted)
    display.warn(list(filter(None, table["warnings"][:1].to_pylist())))
    _count_decisions(table["decision"].to_pylist() if "decision" in table.column_names else [])


def _count_decisions(decisions: Iterable[str | None]) -> None:
    counts = Counter(decisions)
    if counts["accept"] or counts["refer"]:
        display.say(f"Accepted: {counts['accept']:,}. Referred: {counts['refer']:,}.")


def _answer_of(row: RowPrediction) -> dict[str, object]:
    if row.label and row.probabilities:
        return {"label": row.label, "probability": f"{row.probabilities[row.label]:.2f}"}
    return row.model_dump(include={"value", "low", "high", "labels"})


def _worst(accepted_wrongly: dict[str, float] | None) -> str | None:
    worst = Counter(accepted_wrongly).most_common(_CLASSES_SHOWN)
    return ", ".join(f"{share:.0%} of {name}" for name, share in worst if share) or None


def coverage(
    model: Model,
    version: options.ServedVersion = None,
    precision: options.Precision = None,
    cost: options.Costs = None,
    min_recall: options.MinRecall = None,
    *,
    client: Service,
) -> None:
    """Show how many rows each precision would accept, and each class's precision and recall."""
    number = client.resolve(model, version)
    found = client.coverage(model, number, **options.deciding(precision, cost, min_recall))
    display.say(f"Model {model}, version {number}, on {found.labels:,} held-out labels")
    display.print_table(
        ["precision", "accepted", "probably", "more labels needed", "of a class accepted wrongly"],
        [
            [
                str(level.precision or "any"),
                f"{level.share:.0%}",
                "{:.0%} to {:.0%}".format(*level.interval) if level.share else None,
                level.labels_needed,
                _worst(level.accepted_wrongly),
            ]
            for level in found.items
        ],
    )
    display.print_named("class", found.per_class, "labels", "precision", "recall")


def drift(model: Model, version: options.ServedVersion = None, *, client: Service) -> None:
    """Compare the rows that a version has lately predicted with its training rows."""
    found = client.drift(model, number := client.resolve(model, version))
    display.say(f"Model {model}, version {number}")
    display.say(found.summary, style="bold")
    if found.drifted:
        display.print_table(["name", "summary"], [list(change) for change in found.changes()])


def set_log(
    model: Model,
    on: Annotated[bool | None, typer.Option("--on/--off", help="Log its predictions.")] = None,
    days: Annotated[int | None, typer.Option(help="How long an entry is kept.")] = None,
    *,
    client: Service,
) -> None:
    """Start or stop a model's prediction log."""
    now = client.set_log(model, on, days=days)
    state = "on" if now.log_predictions else "off"
    display.say(f"The log of {model} is {state}. Entries are kept for {now.log_days:,} days.")


def log(
    model: Model,
    request_id: Annotated[str | None, typer.Option(help="Only this request's rows.")] = None,
    id: Annotated[str | None, typer.Option(help="Only rows with this id.")] = None,
    label: Annotated[str | None, typer.Option(help="Only rows with this answer.")] = None,
    decision: Annotated[str | None, typer.Option(help="accept or refer.")] = None,
    min_novelty: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    since: _Moment = None,
    until: _Moment = None,
    limit: Limit = 20,
    output: Annotated[Path | None, options.output("Save all in this .csv or .parquet.")] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add all, unlabeled, to the latest version's dataset.")
    ] = False,
    add_to: Annotated[str | None, typer.Option(metavar="DATASET", help="Or to this one.")] = None,
    *,
    client: Service,
) -> None:
    """Search a model's prediction log, save it, or add its rows to a dataset."""
    search = given(request_id=request_id, id=id, label=label, decision=decision)
    search |= given(min_novelty=min_novelty, since=since, until=until)
    if output:
        client.save_log(model, options.require_suffix(output, "csv", "parquet"), **search)
        display.say(f"Saved the log in {output}.")
    if add and not add_to:
        add_to = client.version(model).dataset
    if add_to:
        done = client.add_logged_rows(model, add_to, **search)
        display.say(f"Added {done.added:,} rows to {add_to}. Known ids: {done.skipped:,}.")
    if not (output or add_to):
        entries = client.log_entries(model, limit, **search)
        answers = [
            name
            for name in ("label", "value", "labels")
            if any(getattr(each, name) is not None for each in entries)
        ]
        fields = ("predicted_at", "request_id", "version", "id", *answers, "decision", "novelty")
        display.print_records(entries, *fields)
