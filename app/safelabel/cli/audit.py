"""Commands that show the evidence behind a version."""

from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from safelabel.cli import display, options
from safelabel.cli.options import Limit, Model, Service, TableFile, Version
from safelabel.schemas.audit import RECALLS


def samples(
    model: Model,
    version: Version = "latest",
    limit: Limit = 20,
    output: Annotated[
        Path | None, options.output("Save every row in this .csv or .parquet instead.")
    ] = None,
    by_gain: Annotated[
        bool, typer.Option("--by-gain", help="List those whose review helps the model most.")
    ] = False,
    weak: Annotated[bool, typer.Option("--weak", help="List weak labels instead.")] = False,
    *,
    client: Service,
) -> None:
    """List the riskiest labels, or save every row with its risk or disagreement."""
    if output is None:
        found = client.version(model, version)
        rows = client.riskiest(model, found.version, limit=limit, by_gain=by_gain, weak=weak)
        if not weak:
            display.say_flagged(found)
        display.print_labels(rows)
        if found.weak_labels:
            display.say_flagged_weak(found)
        display.say_disputed(found)
        return
    client.save_samples(model, options.require_suffix(output, "csv", "parquet"), version)
    display.say(f"Saved the risk table in {output}.")
    display.say("Without any label, `risk` is a row's disagreement and `flagged` means disputed.")
    display.say("Where `sampled` is false, a `weight` of 0 is no distrust: see `potential_weight`.")


def why(model: Model, row: options.RowId, version: Version = "latest", *, client: Service) -> None:
    """Show the evidence for and against one training row's label."""
    found = client.evidence(model, row, version)
    if found.labeled or found.weak_label:
        display.print_labels([found])
    else:
        display.print_unlabeled(found)
    chances = sorted((found.held_out or found.probabilities).items(), key=lambda c: -c[1])
    heading = "Predicted without its label" if found.labeled else "Predicted"
    expected = ", ".join(f"{name} {chance:.2f}" for name, chance in chances[:5])
    if expected := "{:.6g} to {:.6g}".format(*found.interval) if found.interval else expected:
        display.say(f"{heading}: {expected}")
    display.say("Values: " + ", ".join(f"{k} = {v!s:.200}" for k, v in found.values.items()))
    display.print_table(
        ["nearest labels", "id", "label", "distance", "risk"],
        [
            [side, near.id, near.label, near.distance, f"{near.risk:.2f}"]
            for side, rows in (("supporting", found.supporting), ("opposing", found.opposing))
            for near in rows
        ],
    )
    if found.weak_labels:
        display.print_records(found.weak_labels, "source", "answer", "label", "weight")
    if found.votes:
        display.print_records(found.votes, "annotator", "label")
    if found.reviews:
        display.print_records(
            found.reviews, "action", "label", "reviewed_by", "reviewed_at", "note"
        )


def findings(
    model: Model,
    version: Version = "latest",
    limit: Annotated[
        int, typer.Option(min=1, help="How many rows, or sets of copies, to name for each.")
    ] = 10,
    *,
    client: Service,
) -> None:
    """List what is wrong with a model's dataset, and what to do about it."""
    found = client.findings(model, version)
    if not found:
        display.say("Nothing was found. `safelabel samples` lists the riskiest labels.")
    for finding in found:
        display.say(finding.kind.replace("_", " ").capitalize(), "bold")
        display.say(f"  {finding.summary}")
        if finding.ids:
            display.say(f"  Rows: {finding.some_rows(limit)}")


def curves(model: Model, version: Version = "latest", *, client: Service) -> None:
    """Show how well each class is told from the rest, and the precision at some recalls."""
    found = client.curves(model, version)
    display.say(f"On {found.labels:,} held-out labels. P@50 is the precision at 50% recall.")
    display.print_table(
        ["class", "labels", "average precision", "AUC", *(f"P@{100 * r:.0f}" for r in RECALLS)],
        [
            [name, its.labels, its.average_precision, its.auc, *map(its.precision_at, RECALLS)]
            for name, its in found.per_class.items()
        ],
    )


def importance(
    model: Model, version: Version = "latest", limit: Limit = 20, *, client: Service
) -> None:
    """List the columns that a model relies on, the most important first."""
    found = client.importance(model, version, limit=limit)
    display.print_table(
        ["column", "importance"], [[c.column, f"{c.importance:.4f}"] for c in found]
    )


def annotators(
    model: Model, version: Version = "latest", limit: Limit = 100, *, client: Service
) -> None:
    """List the annotators, the busiest first, with the chance that a vote of theirs is right."""
    found = client.annotators(model, version, limit=limit)
    display.print_records(found, "annotator", "votes", "reliability")


def sources(model: Model, version: Version = "latest", *, client: Service) -> None:
    """List the weak sources: how often each answers, how often it is right, and its weight."""
    display.print_sources(client.sources(model, version))


def pairs(model: Model, version: Version = "latest", limit: Limit = 20, *, client: Service) -> None:
    """List the pairs that are most likely wrong."""
    found = client.pairs(model, version, limit=limit)
    display.print_records(found, "id", "other_id", "same", "risk", "weight")


def compare(
    model: Model,
    base: Annotated[str, typer.Argument(help="The version to compare with.")],
    version: Version = "latest",
    limit: Limit = 10,
    *,
    client: Service,
) -> None:
    """Show what changed between two versions of a model."""
    changes = client.compare(model, base, version, limit=limit)
    if changes.base.dataset != changes.version.dataset:
        display.warn(["The two were trained on different datasets. Rows are paired by id alone."])
    own, scores = (
        ("version", "labeled", "flagged_labels"),
        ("metric", "score", "baseline_score", "verdict"),
    )
    display.print_table(
        [field.replace("_", " ") for field in own + scores],
        [
            [*attrgetter(*own)(side), *attrgetter(*scores)(side.safety)]
            for side in (changes.base, changes.version)
        ],
    )
    if changes.rows_added or changes.rows_removed:
        display.say(f"Rows added: {changes.rows_added:,}. Left out: {changes.rows_removed:,}.")
    titles = {"labels": "Labels", "predictions": "Predictions", "risks": "Risks or disagreements"}
    for kind, title in titles.items():
        changed = getattr(changes, f"{kind}_changed")
        display.say(f"{title} changed: {changed:,} of {changes.shared_rows:,} shared rows")
        if changed:
            display.print_records(getattr(changes, kind), "id", "before", "after")


def evaluate(
    model: Model,
    file: TableFile,
    version: Version = "latest",
    *,
    reading: options.LabeledReading,
    client: Service,
) -> None:
    """Score a model and its baseline on a labeled test file."""
    result = client.evaluate(model, file, version, **reading)
    display.say(f"Model {model}, version {result.version}, on {result.rows:,} labeled rows")
    display.print_scores("Test", result)
    if result.covered is not None:
        display.say(f"The 90% intervals hold {result.covered:.1%} of the labels.")
    if result.per_class:
        fields = ("labels", "accuracy", "baseline_accuracy", "precision")
        display.print_named("class", result.per_class, *fields)


def report(
    model: Model,
    version: Version = "latest",
    output: Annotated[Path | None, options.output("Default: MODEL-vNUMBER-audit.html.")] = None,
    *,
    client: Service,
) -> None:
    """Save a version's audit report, as one HTML file."""
    number = client.version(model, version).version
    output = output or Path(f"{model}-v{number}-audit.html")
    client.save_report(model, output, number)
    display.say(f"Saved the report in {output}.")
