"""Labels as programs print them and people punctuate them."""

import re
from collections.abc import Collection, Iterable

from safelabel.tables.spelling import level_key, quote_some

_QUOTED = r"""\s*[bu]?(?:'([^']*)'|"([^"]*)")\s*,?"""
_LIST = re.compile(rf"\[(?:{_QUOTED})*\s*\]|\((?:{_QUOTED})+\)|\{{(?:{_QUOTED})+\}}|b'[^']*'")
_ONE_NUMBER = re.compile(r"\[\s*(-?\d+)\s*\]")
_STOPS = ".,;。"
_DOUBTFUL_ENDS = f"{_STOPS}!?:*…"
_JOINS = re.compile(r"[#|;,/+&]")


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
    return level_key(bare) if key[-1:] in _STOPS and bare[-1:].isalnum() else key


def doubts(seen: Iterable[str], classes: Collection[str]) -> list[str]:
    """Warnings about those of a batch's classes that may not be classes of their own."""
    keys = {level_key(name): name for name in classes}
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
    parts = (level_key(part.strip(" []{}'\"")) for part in _JOINS.split(label))
    return [part for part in parts if part] or [label]
