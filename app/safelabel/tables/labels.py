"""Labels typed by hand, as classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables import label_spellings
from safelabel.tables.cells.column import MISSING
from safelabel.tables.label_spellings import unwrapped, without_stop
from safelabel.tables.source import Source
from safelabel.tables.spelling import level_key, quote_some, tidy

MARKERS = (*MISSING, "unknown", "unlabeled", "unlabelled", "tbd", "todo")
_MOST_WARNINGS = 10
_MOST_SPELLINGS = 10
"""Of a class, on average, at the limit on classes. More are refused without a look at each."""


@dataclass(frozen=True)
class Labels:
    labels: pa.Array
    classes: tuple[str, ...]
    """The known ones, and after them the new."""
    warnings: list[str]


def read_labels(
    source: Source, column: str, known: Sequence[str], marker: str | None, *, exact: bool = False
) -> Labels:
    """A class keeps the spelling that it has, and a new one takes its commonest."""
    cells = source.whole_column(column)
    # Classes that are known by a decimal's padding go on being so.
    if any(re.fullmatch(r"0E-\d+|-?\d+\.\d*[1-9]0+", name) for name in known):
        cells = source.whole_column(column, as_keys=False)
    text = cells.values
    # A program that sends the string "1.0" will look for that string in the answers.
    spell = tidy if source.declares_text(column) else _plain
    cells.require_short("a label")
    tally = pc.value_counts(text.drop_null())
    tally = tally.take(pc.array_sort_indices(tally.field("counts"), order="descending"))
    fault = f"Column {column!r} has over {{}} classes"
    source.limits.check("max_classes", len(tally) / _MOST_SPELLINGS, fault)
    given = tally.field("values").to_pylist()
    meant = {spelling: spelling for spelling in given} if exact else _meant(given, known, marker)
    classes = {level_key(name): name for name in known}
    no_label = ("", level_key(marker or ""))
    spellings: dict[str, set[str]] = {}
    counts: dict[str, int] = {}
    names: list[str | None] = []
    for spelling, count in zip(given, tally.field("counts").to_pylist(), strict=True):
        if (key := level_key(meant[spelling])) in no_label:
            names.append(None)
            continue
        names.append(name := classes.setdefault(key, spell(meant[spelling])))
        spellings.setdefault(name, {_plain(name)}).add(_plain(meant[spelling]))
        counts[key] = counts.get(key, 0) + count
        source.limits.check("max_classes", len(classes), fault)
    labels = pa.array(names, pa.string()).take(pc.index_in(text, tally.field("values")))
    warnings = [
        f"The labels {quote_some(sorted(alike))} were taken as one class, {name!r}."
        for name, alike in spellings.items()
        if len(alike) > 1
    ][:_MOST_WARNINGS]
    if changed := [spelling for spelling in given if meant[spelling] != spelling]:
        examples = ", ".join(
            f"{quote_some([each])} as {quote_some([meant[each]]) if meant[each] else 'no label'}"
            for each in changed[:5]
        )
        warnings.append(
            f"Labels were read without their brackets or last stop: {examples}. The option "
            "`exact_labels=true` keeps them as they are."
        )
    warnings += label_spellings.doubts(spellings, classes.values())
    warnings += [
        f"{classes[key]!r} was taken as a class, with {count:,} rows. If it marks rows that have "
        f"no label, send the batch with the option `unlabeled={classes[key]}`."
        for key, count in counts.items()
        if key in MARKERS or (key == "-1" and _is_odd_one_out(counts, list(classes)))
    ]
    return Labels(labels, tuple(classes.values()), warnings)


def class_named(label: str | float, known: Sequence[str]) -> str:
    """One label in the spelling of its class."""
    spelt = tidy(label) if isinstance(label, str) else _plain(str(label))
    key = level_key(spelt)
    return next((name for name in known if level_key(name) == key), spelt)


def _meant(given: list[str], known: Sequence[str], marker: str | None) -> dict[str, str]:
    """What each spelling stands for. A known class, or the marker, stands for itself."""
    settled = set(map(level_key, [*known, marker or ""]))
    meant = {
        spelling: spelling if level_key(spelling) in settled else unwrapped(spelling)
        for spelling in given
    }
    # Of those that differ by a last stop, a known class comes first, and then one without it.
    bare_first = sorted(meant.values(), key=lambda s: without_stop(level_key(s)) != level_key(s))
    firsts: dict[str, str] = {}
    for spelling in (*known, marker or "", *bare_first):
        firsts.setdefault(without_stop(level_key(spelling)), spelling)
    for spelling, label in meant.items():
        first = firsts[without_stop(key := level_key(label))]
        if key not in settled and level_key(first) != key:
            meant[spelling] = first
    return meant


def _plain(label: str) -> str:
    """Numbers and truth values have one spelling, whatever tool saved them."""
    key = level_key(label)
    return key if key in ("true", "false") or key.removeprefix("-").isdecimal() else tidy(label)


def _is_odd_one_out(counts: dict[str, int], classes: list[str]) -> bool:
    """Whether -1 looks like scikit-learn's marker for no label, rather than a class."""
    others = [key for key in classes if key != "-1"]
    if others == ["1"]:
        return False
    is_most = 2 * counts["-1"] > sum(counts.values())
    return is_most or not all(key.removeprefix("-").isdecimal() for key in others)
