"""Commands for choosing a method: what there is, and how each does on a table."""

import json
import shlex
from typing import Annotated, Any
from uuid import uuid4

import typer

from safelabel.cli import display, jobs, options
from safelabel.cli.options import ApiKey, Url
from safelabel.client import Client
from safelabel.client.base import DEFAULT_URL
from safelabel.client.jobs import require_success
from safelabel.schemas.jobs import (
    DuelAnswer,
    Findings,
    MethodAnswer,
    MethodComparison,
    MethodResult,
)


def methods(url: Url = DEFAULT_URL, api_key: ApiKey = None) -> None:
    """List the methods, with their parameters and limits."""
    for method in Client(url, api_key).methods():
        limits = {"rows": method.max_rows, "labels": method.max_labels}
        facts = [f"up to {limit:,} {what}" for what, limit in limits.items() if limit]
        supervised = method.twin == method.name
        facts.append("supervised" if supervised else f"judged against {_twin(method)}")
        display.say(f"{method.name} ({', '.join(facts)})", style="bold")
        display.say(f"  {method.summary}")
        display.say(f"  Parameters: {', '.join(method.params['properties'])}")


def compare_methods(
    context: typer.Context,
    file: options.JobFile = None,
    dataset: options.JobDataset = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help="Repeat it, or use commas. Default: all that can hold the table."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="For every method that has it, as in kernel=linear, or for one: l1.lambda=0.5.",
        ),
    ] = None,
    folds: int = 5,
    seed: int = 0,
    id_column: str = "id",
    label_column: str = "label",
    group_column: options.GroupColumn = None,
    time_column: options.TimeColumn = None,
    known_ids: jobs.KnownIds = None,
    repeat: jobs.Repeat = None,
    column: options.ColumnTypes = None,
    unlabeled: options.Unlabeled = None,
    exact_labels: options.ExactLabels = None,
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
    """Try methods on the same held-out labels of a table, and rank them."""
    client, table = Client(url, api_key), jobs.table(context, file, dataset)
    table["dataset"] = dataset or f"{jobs.name_of(file, dataset)}-{uuid4().hex[:8]}"
    chosen = [name for names in method or [] for name in names.replace(",", " ").split()]
    params = _params_by_method(client, chosen, options.parameters(param))
    queued = client.compare_methods(
        methods=chosen or None, params=params, folds=folds, seed=seed, **table
    )
    display.warn([f"{reason} It is left out." for reason in queued.left_out.values()])
    comparison = jobs.follow(client, queued)
    if comparison.findings:
        _print_findings(comparison, comparison.findings, jobs.name_of(file, dataset))
    require_success(comparison)


def _params_by_method(
    client: Client, chosen: list[str], given: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    known = {m.name: m.params["properties"] for m in client.methods()}
    params: dict[str, dict[str, Any]] = {}
    # Those for one method come last, to overrule those for all.
    for key in sorted(given, key=lambda key: "." in key):
        method, _, name = key.rpartition(".")
        # An unknown method is sent on, for the service to refuse by name.
        having = [each for each in chosen or known if each not in known or name in known[each]]
        takers = [method] if method else having
        if not takers:
            raise typer.BadParameter(f"no chosen method has {name!r}", param_hint="--param")
        for taker in takers:
            params.setdefault(taker, {})[name] = given[key]
    return params


def _print_findings(comparison: MethodComparison, findings: Findings, model: str) -> None:
    results, failures = findings.results, findings.failures
    if results:
        display.say(
            f"Accuracy in percent, on {findings.scored_labels:,} labels held out in "
            f"{findings.folds} folds",
            style="bold",
        )
        headings = ["method", "accuracy", "90% interval", "balanced", "against best", "seconds"]
        display.print_table(headings, [_ranking_row(result) for result in results])
    if judged := [_twin_row(each, each.against_twin) for each in results if each.against_twin]:
        display.say("Each against its supervised twin, which sees no unlabeled row", style="bold")
        headings = ["method", "twin", "twin's accuracy", "gain", "90% interval", "outcome"]
        display.print_table(headings, judged)
    for failure in failures:
        display.say(f"{failure.method} failed: {failure.error}")
    ended = {result.method for result in results} | {failure.method for failure in failures}
    if unfinished := [name for name in comparison.methods if name not in ended]:
        display.say(f"Not finished: {', '.join(unfinished)}")
    for note in findings.notes:
        display.say(f"Note: {note}")
    if results:
        display.say(f"To train the best: {_training(comparison, results[0].method, model)}")


def _ranking_row(result: MethodResult) -> list[object]:
    duel = result.against_best
    return [
        result.method,
        f"{100 * result.accuracy:.1f}",
        " to ".join(f"{100 * end:.1f}" for end in result.accuracy_interval),
        f"{100 * result.balanced_accuracy:.1f}",
        duel.outcome if duel else "best",
        f"{result.seconds:.2f}",
    ]


def _twin_row(result: MethodResult, duel: DuelAnswer) -> list[object]:
    return [
        result.method,
        _twin(result),
        f"{100 * duel.rival_accuracy:.1f}",
        f"{100 * duel.gain:+.1f}",
        " to ".join(f"{100 * end:+.1f}" for end in duel.gain_interval),
        duel.outcome,
    ]


def _twin(method: MethodAnswer | MethodResult) -> str:
    return method.twin or "its own twin"


def _training(comparison: MethodComparison, method: str, model: str) -> str:
    words = ["safelabel", "train", "--dataset", comparison.dataset, "--model", model]
    words += ["--method", method]
    for name, value in comparison.params.get(method, {}).items():
        words += ["--param", f"{name}={value if isinstance(value, str) else json.dumps(value)}"]
    if comparison.seed:
        words += ["--seed", str(comparison.seed)]
    return shlex.join(words)
