"""Labels as people type them and programs print them, read as classes."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells.column import MISSING
from safelabel.tables.names import category_key, quote_some, tidy
from safelabel.tables.source import Source

MARKERS = (*MISSING, "unknown", "unlabeled", "unlabelled", "tbd", "todo")
_MOST_WARNINGS = 10
_MOST_SPELLINGS = 10
"""Of a class, on average, at the limit on classes. More are refused without a look at each."""

_QUOTED = r"""\s*[bu]?(?:'([^']*)'|"([^"]*)")\s*,?"""
_LIST = re.compile(rf"\[(?:{_QUOTED})*\s*\]|\((?:{_QUOTED})+\)|\{{(?:{_QUOTED})+\}}|b'[^']*'")
_ONE_NUMBER = re.compile(r"\[\s*(-?\d+)\s*\]")
_STOPS = ".,;。"
_DOUBTFUL_ENDS = f"{_STOPS}!?:*…"
_JOINS = re.compile(r"[#|;,/+&]")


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
    cleaned = {each: each for each in given} if exact else _cleaned(given, known, marker)
    classes = {category_key(name): name for name in known}
    no_label = ("", category_key(marker or ""))
    spellings: dict[str, set[str]] = {}
    counts: dict[str, int] = {}
    names: list[str | None] = []
    for spelling, count in zip(given, tally.field("counts").to_pylist(), strict=True):
        if (key := category_key(cleaned[spelling])) in no_label:
            names.append(None)
            continue
        names.append(name := classes.setdefault(key, spell(cleaned[spelling])))
        spellings.setdefault(name, {_plain(name)}).add(_plain(cleaned[spelling]))
        counts[key] = counts.get(key, 0) + count
        source.limits.check("max_classes", len(classes), fault)
    labels = pa.array(names, pa.string()).take(pc.index_in(text, tally.field("values")))
    warnings = [
        f"The labels {quote_some(sorted(alike))} were taken as one class, {name!r}."
        for name, alike in spellings.items()
        if len(alike) > 1
    ][:_MOST_WARNINGS]
    warnings += _cleaning_warnings(cleaned)
    warnings += _punctuation_warnings(spellings, classes.values())
    warnings += _marker_warnings(counts, classes)
    return Labels(labels, tuple(classes.values()), warnings)


def class_named(label: str | float, known: Sequence[str]) -> str:
    """One label in the spelling of its class."""
    spelt = tidy(label) if isinstance(label, str) else _plain(str(label))
    key = category_key(spelt)
    return next((name for name in known if category_key(name) == key), spelt)


def _cleaned(given: list[str], known: Sequence[str], marker: str | None) -> dict[str, str]:
    """What each spelling stands for. A known class, or the marker, stands for itself."""
    settled = set(map(category_key, [*known, marker or ""]))
    cleaned = {
        spelling: spelling if category_key(spelling) in settled else unwrapped(spelling)
        for spelling in given
    }
    # Of those that differ by a last stop, a known class comes first, and then one without it.
    bare_first = sorted(
        cleaned.values(), key=lambda s: without_stop(category_key(s)) != category_key(s)
    )
    firsts: dict[str, str] = {}
    for spelling in (*known, marker or "", *bare_first):
        firsts.setdefault(without_stop(category_key(spelling)), spelling)
    for spelling, label in cleaned.items():
        first = firsts[without_stop(key := category_key(label))]
        if key not in settled and category_key(first) != key:
            cleaned[spelling] = first
    return cleaned


def unwrapped(label: str) -> str:
    """What a printed list such as `['a']` holds. An interval such as `[0, 10]` stays."""
    if number := _ONE_NUMBER.fullmatch(label):
        return number[1]
    if not _LIST.fullmatch(label):
        return label
    return ", ".join(map("".join, re.findall(_QUOTED, label)))


def without_stop(key: str) -> str:
    """Unlike the marks of C#, A+ or `yes?`, one stop at the end never makes another class."""
    bare = key[:-1].rstrip()
    return category_key(bare) if key[-1:] in _STOPS and bare[-1:].isalnum() else key


def _plain(label: str) -> str:
    """Numbers and truth values have one spelling, whatever tool saved them."""
    key = category_key(label)
    return key if key in ("true", "false") or key.removeprefix("-").isdecimal() else tidy(label)


def _cleaning_warnings(cleaned: dict[str, str]) -> list[str]:
    examples = [
        f"{quote_some([spelling])} as {quote_some([label]) if label else 'no label'}"
        for spelling, label in cleaned.items()
        if label != spelling
    ]
    if not examples:
        return []
    return [
        f"Labels were read without their brackets or last stop: {', '.join(examples[:5])}. The "
        "option `exact_labels=true` keeps them as they are."
    ]


def _marker_warnings(counts: dict[str, int], classes: dict[str, str]) -> list[str]:
    """About classes that may stand for no label. Both arguments are by `category_key`."""
    return [
        f"{classes[key]!r} was taken as a class, with {count:,} rows. If it marks rows that have "
        f"no label, send the batch with the option `unlabeled={classes[key]}`."
        for key, count in counts.items()
        if key in MARKERS or (key == "-1" and _is_odd_one_out(counts, list(classes)))
    ]


def _is_odd_one_out(counts: dict[str, int], classes: list[str]) -> bool:
    """Whether -1 looks like scikit-learn's marker for no label, rather than a class."""
    others = [key for key in classes if key != "-1"]
    if others == ["1"]:
        return False
    is_most = 2 * counts["-1"] > sum(counts.values())
    return is_most or not all(key.removeprefix("-").isdecimal() for key in others)


def _punctuation_warnings(seen: Iterable[str], classes: Collection[str]) -> list[str]:
    """Warnings about those of a batch's classes that may not be classes of their own."""
    keys = {category_key(name): name for name in classes}
    stems: dict[str, list[str]] = {}
    for key, name in keys.items():
        stems.setdefault(key.rstrip(_DOUBTFUL_ENDS) or key, []).append(name)
    seen = list(seen)
    alike = [name for names in stems.values() if len(names) > 1 for name in names]
    warnings = []
    if not set(alike).isdisjoint(seen):
        warnings.append(
            f"The classes {quote_some(alike, 6)} differ only by punctuation. If they are the same, "
            "send them in one spelling."
        )
    if joined := _joining_several(seen, classes):
        warnings.append(
            f"Labels like {quote_some(joined, 3)} seem to hold several classes, and each such "
            "combination was taken as one class. To learn them apart, give a row one label."
        )
    return warnings


def _joining_several(seen: list[str], classes: Collection[str]) -> list[str]:
    """Those with a part that is a class of its own, or that goes with several others."""
    parts = {name: _parts(name) for name in classes}
    alone = {each[0] for each in parts.values() if len(each) == 1}
    firsts, lasts = ({each[end] for each in parts.values() if each[1:]} for end in (0, -1))
    known = alone | (firsts & lasts)
    return [
        name
        for name in seen
        if name.startswith('{"choices"')
        or (
            len(parts[name]) > 1
            and (any if re.search("[#|;,]", name) else all)(part in known for part in parts[name])
        )
    ]


def _parts(label: str) -> list[str]:
    parts = (category_key(part.strip(" []{}'\"")) for part in _JOINS.split(label))
    return [part for part in parts if part] or [label]
