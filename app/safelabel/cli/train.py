"""Commands that start a job and follow it to its end: training, and comparing methods."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

import typer

from safelabel.cli import display, options
from safelabel.cli.options import Model, Service, Version
from safelabel.client import Client
from safelabel.client.jobs import AnyJob, require_success
from safelabel.schemas.jobs import (
    DuelAnswer,
    Findings,
    JobAnswer,
    MethodAnswer,
    MethodComparison,
    MethodResult,
)
from safelabel.schemas.models import VersionAnswer

_SOURCES_SHOWN = 10
_VERDICTS = {
    "helped": "The {} helped.",
    "hurt": "On held-out labels this model is worse than its baseline.",
    "no_evidence": "The held-out labels do not show that the {} helped.",
    "not_evaluated": "No label could judge the model.",
    "fell_back": "The {} did no good, so the model is its baseline.",
}


def train(
    file: options.JobFile = None,
    model: Annotated[
        str | None, typer.Option(help="Default: the name of the file, or else of the dataset.")
    ] = None,
    dataset: options.JobDataset = None,
    method: Annotated[str, typer.Option(help="One of `safelabel methods`.")] = "auto",
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter of the method.")
    ] = None,
    seed: options.Seed = 0,
    *,
    roles: options.Roles,
    annotations: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of votes: id, annotator, label."),
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of pairs: id, other_id, same."),
    ] = None,
    after_job: options.AfterJob,
    uploading: options.Uploading,
    client: Service,
) -> None:
    """Upload a table, train on it, and print the verdict and the riskiest labels.

    Training a model again keeps the reviews of the rows that the file still has.
    """
    request: dict[str, Any] = {"method": method, "params": options.parameters(param), "seed": seed}
    request |= roles | after_job | uploading | {"annotations": annotations, "pairs": pairs}
    _finish(
        client, client.submit(model or _name_of(file, dataset), file, dataset=dataset, **request)
    )


def retrain(
    model: Model, version: Version = "latest", *, after_job: options.AfterJob, client: Service
) -> None:
    """Train again with a version's settings, on its dataset as it is now."""
    old = client.version(model, version)
    request = after_job | old.model_dump(include={"dataset", "method", "seed"})
    _finish(client, client.submit(model, params=old.given_params, **request))


def methods(client: Service) -> None:
    """List the methods, with their parameters and limits."""
    for method in client.methods():
        limits = {"rows": method.max_rows, "labels": method.max_labels}
        facts = [f"up to {limit:,} {what}" for what, limit in limits.items() if limit]
        facts += [" or ".join(method.tasks)] * (method.tasks != ["classification"])
        supervised = method.twin == method.name
        facts.append("supervised" if supervised else f"judged against {_baseline(method)}")
        display.say(f"{method.name} ({', '.join(facts)})", style="bold")
        display.say(f"  {method.summary}")
        display.say(f"  Parameters: {', '.join(method.params['properties'])}")


def compare_methods(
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
    folds: Annotated[int, typer.Option(help="Each holds out a part of the labels.")] = 5,
    seed: options.Seed = 0,
    *,
    roles: options.Roles,
    uploading: options.Uploading,
    client: Service,
) -> None:
    """Try methods on the same held-out labels of a table, and rank them."""
    model = _name_of(file, dataset)
    table = {"rows": file, "dataset": dataset or f"{model}-{uuid4().hex[:8]}", **roles, **uploading}
    chosen = [name for names in method or [] for name in names.replace(",", " ").split()]
    params = _params_by_method(client, chosen, options.parameters(param))
    queued = client.compare_methods(
        methods=chosen or None, params=params, folds=folds, seed=seed, **table
    )
    display.warn([f"{reason} It is left out." for reason in queued.left_out.values()])
    comparison = _follow(client, queued)
    if comparison.findings:
        _print_findings(comparison, comparison.findings, model)
    require_success(comparison)


def _name_of(file: Path | None, dataset: str | None) -> str:
    """The file's, made fit for a model, or else the dataset's."""
    if file:
        return re.sub(r"[^A-Za-z0-9_-]+", "-", file.name.split(".")[0]).strip("_-")[:80] or "table"
    if not dataset:
        raise typer.BadParameter("Give a FILE, or the --dataset to use as it is.")
    return dataset


def _follow(client: Client, job: AnyJob) -> AnyJob:
    """Until it has ended, however it does. Ctrl-C cancels it."""
    try:
        return client.wait(job, check=False)
    except KeyboardInterrupt:
        return client.cancel(job)


def _finish(client: Client, queued: JobAnswer) -> None:
    """Follow a training job to its end, and print what it found."""
    require_success(job := _follow(client, queued))
    model, number = job.model, str(job.version)
    _print_summary(client, client.version(model, number))
    if job.promotion:
        display.say(job.promotion.detail, style="bold")


def _print_summary(client: Client, version: VersionAnswer) -> None:
    verdict, named = version.safety.verdict, (version.model, version.version)
    helper = "pairs" if version.pairs else "unlabeled rows"
    helper = "weak supervision" if "weak" in version.params else helper
    display.say(
        f"Model {version.model}, version {version.version}: {version.method} on "
        f"{version.labeled:,} labeled and {version.unlabeled:,} unlabeled rows",
        style="bold",
    )
    display.say(f"Verdict: {verdict}. {_VERDICTS[verdict].format(helper)}")
    display.print_scores("Held-out", version.safety)
    for note in version.notes:
        display.say(f"Note: {note}")
    display.say_disputed(version)
    if version.weak_labels:
        display.print_sources(client.sources(*named)[:_SOURCES_SHOWN])
        display.say_flagged_weak(version)
    if not version.labeled:
        display.say(f"`safelabel gold-set {version.model} --size 100` draws rows to label.")
        return
    display.say(display.noise(version))
    display.say_flagged(version)
    display.say("The riskiest labels:")
    display.print_labels(client.riskiest(*named))


def _params_by_method(
    client: Client, chosen: list[str], given: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    known = {
        m.name: m.params["properties"] for m in client.methods() if "classification" in m.tasks
    }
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
    if judged := [_baseline_row(each, each.against_twin) for each in results if each.against_twin]:
        display.say("Each against its baseline, which sees no unlabeled row", style="bold")
        headings = ["method", "baseline", "baseline's accuracy", "gain", "90% interval", "outcome"]
        display.print_table(headings, judged)
    for failure in failures:
        display.say(f"{failure.method} failed: {failure.error}")
    ended = {result.method for result in results} | {failure.method for failure in failures}
    if unfinished := [name for name in comparison.methods if name not in ended]:
        display.say(f"Not finished: {', '.join(unfinished)}")
    for note in findings.notes:
        display.say(f"Note: {note}")
    if results:
        display.say(f"To train the best: {_train_command(comparison, results[0].method, model)}")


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


def _baseline_row(result: MethodResult, duel: DuelAnswer) -> list[object]:
    return [
        result.method,
        _baseline(result),
        f"{100 * duel.rival_accuracy:.1f}",
        f"{100 * duel.gain:+.1f}",
        " to ".join(f"{100 * end:+.1f}" for end in duel.gain_interval),
        duel.outcome,
    ]


def _baseline(method: MethodAnswer | MethodResult) -> str:
    return method.twin or "its own baseline"


def _train_command(comparison: MethodComparison, method: str, model: str) -> str:
    words = ["safelabel", "train", "--dataset", comparison.dataset, "--model", model]
    words += ["--method", method]
    for name, value in comparison.params.get(method, {}).items():
        words += ["--param", f"{name}={value if isinstance(value, str) else json.dumps(value)}"]
    if comparison.seed:
        words += ["--seed", str(comparison.seed)]
    return shlex.join(words)
