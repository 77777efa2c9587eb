"""Progress bars and summaries for a terminal."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table

from safelabel.schemas.common import Target, gain_in_words
from safelabel.schemas.models import (
    NoiseEstimate,
    SafetyReport,
    SampleAnswer,
    SourceAnswer,
    VersionAnswer,
)

_METRICS = {"accuracy": ("accuracy", ".1%"), "mae": ("mean error", ".4g"), "f1": ("F1", ".1%")}


def console(*, stderr: bool = False) -> Console:
    """One that prints users' text as it is, brackets and colons included."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def say(text: str, style: str | None = None) -> None:
    console().print(plain(text), style=style)


def warn(warnings: Sequence[object]) -> None:
    for warning in warnings:
        console(stderr=True).print(f"Warning: {plain(warning)}")


def print_table(headings: list[str], rows: list[list[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table, soft_wrap=False)


def print_records(records: Sequence[BaseModel], *fields: str) -> None:
    headings = [field.replace("_", " ") for field in fields]
    print_table(headings, [[getattr(record, field) for field in fields] for record in records])


def print_named(heading: str, records: Mapping[str, BaseModel], *fields: str) -> None:
    rows = [[name, *(getattr(each, field) for field in fields)] for name, each in records.items()]
    print_table([heading, *(field.replace("_", " ") for field in fields)], rows)


def print_labels(samples: Sequence[SampleAnswer]) -> None:
    print_table(
        ["id", "label", "suggested", "risk", "weight", "flagged"],
        [
            [
                sample.id,
                label_text(sample.weak_label or sample.label),
                _suggestion(sample) if sample.flagged else None,
                f"{sample.risk:.2f}",
                sample.weight if sample.sampled else sample.potential_weight,
                "yes" if sample.flagged else None,
            ]
            for sample in samples
        ],
    )


def label_text(label: Target | None) -> str:
    if isinstance(label, list):
        return " | ".join(label) or "[]"
    return f"{label:.10g}" if isinstance(label, float) else label or ""


def _suggestion(sample: SampleAnswer) -> str:
    """Of tags, the one to add or to drop."""
    given, suggested = sample.label, sample.suggested
    if not (isinstance(given, list) and isinstance(suggested, list)):
        return label_text(suggested)
    return " ".join(f"{'+' if tag in suggested else '-'}{tag}" for tag in {*given} ^ {*suggested})


def print_unlabeled(sample: SampleAnswer) -> None:
    """Without a label, the API's `risk` and `flagged` are about the model and its baseline."""
    # A weight of 0 would read as distrust. An older version does not say which rows it sampled.
    weight = "not in the fit" if sample.weight == 0 else sample.weight
    if not sample.sampled:
        weight = f"not sampled (would be {_cell(sample.potential_weight)})"
    disagreement, disputed = f"{sample.risk:.2f}", "yes" if sample.flagged else None
    print_table(
        ["id", "predicted", "baseline", "disagreement", "weight", "disputed"],
        [[sample.id, sample.predicted, sample.baseline, disagreement, weight, disputed]],
    )


def say_flagged(version: VersionAnswer) -> None:
    say(
        f"Flagged labels: {version.flagged_labels:,}. "
        f"A risk above {version.flag_above:.2f} is worth a second look."
    )
    if version.unflagged_wrong_labels is not None:
        say(f"Wrong labels probably still unflagged: about {version.unflagged_wrong_labels:,.0f}.")


def say_flagged_weak(version: VersionAnswer) -> None:
    say(
        f"Flagged weak labels: {version.flagged_weak_labels:,} of {version.weak_labels:,}. "
        f"`safelabel samples {version.model} --weak` lists the riskiest."
    )


def print_sources(sources: Sequence[SourceAnswer]) -> None:
    print_table(
        ["source", "coverage", "accuracy", "90% interval", "weight"],
        [
            [
                each.source,
                f"{each.coverage:.1%}",
                None if each.accuracy is None else f"{each.accuracy:.0%}",
                "{:.0%} to {:.0%}".format(*each.accuracy_interval),
                f"{each.weight:.2f}",
            ]
            for each in sources
        ],
    )


def say_disputed(version: VersionAnswer) -> None:
    if version.labeled and version.unlabeled > version.weak_labels:
        say(
            f"Disputed predictions: {version.disputed:,}. "
            "These are unlabeled rows on which the model and its baseline differ widely."
        )


def print_scores(kind: str, safety: SafetyReport) -> None:
    if safety.score is None or safety.baseline_score is None:
        return
    name, form = _METRICS[safety.metric]
    say(
        f"{kind} {name} {safety.score:{form}}, baseline {safety.baseline_score:{form}}, "
        f"gain {gain_in_words(safety.metric, safety.gain_interval)}"
    )


def noise(estimate: NoiseEstimate) -> str:
    ends = estimate.noise_interval
    interval = f" (probably {ends[0]:.0%} to {ends[1]:.0%})" if ends else ""
    return f"About {estimate.noise_rate:.0%} of the labels look wrong{interval}."


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) >= 100 else f"{value:.3f}"
    if isinstance(value, list):
        return plain(label_text(value))
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else plain(value)
