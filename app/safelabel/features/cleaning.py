"""What a model takes out of cells first: -9999 for a missing number, and the boilerplate of texts.

The stored rows keep both.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.features.cells import Cells, Doubles
from safelabel.tables.names import quote_some

_NINES = re.compile(r"-?(9{2,}[78]?(\.9+)?|9{3,}\.25|8{3,}|7{3,})")
_FAR = 2
"""Times the range of a column's other values. Prices of 199, 499 and 999 are not that far apart."""
_LEAST_SHARE_OF_99 = 0.005
"""Among many columns of small counts, one has a 99 or two by chance."""

_TOKEN = re.compile(r"\w+\s*|\W\s*")
_SHINGLE = 6
_MOST_CHARACTERS, _TEXTS_COMPARED, _CHARACTERS_COMPARED = 100_000, 60, 400_000
_NEARLY_ALL, _MANY, _FEWEST_TEXTS = 0.9, 0.15, 3
_LEAST_REMOVED = 200
"""Characters of a text, on average. Less does not crowd out the rest."""


@dataclass(frozen=True)
class Placeholders:
    """The numbers that stand for no value in a column."""

    name: str
    values: tuple[float, ...]


def find_placeholders(table: pa.Table, names: Iterable[str]) -> tuple[Placeholders, ...]:
    """A lone one is an outlier. One that recurs counts in every column that it is far from."""
    ends = {name: pc.min_max(table[name]).as_py() for name in names}
    counts: Counter[float] = Counter()
    ordinary = {name: (each["min"], each["max"]) for name, each in ends.items()}
    for name, (least, most) in ordinary.items():
        if least is None or not (_is_nines(least) or _is_nines(most)):
            continue
        values, n_cells = np.unique(table[name].drop_null(), return_counts=True)
        start, stop = 0, len(values)
        while start < stop and _is_nines(values[start]):
            start += 1
        while start < stop and _is_nines(values[stop - 1]):
            stop -= 1
        if start < stop:
            ordinary[name] = values[start], values[stop - 1]
            for at in (*range(start), *range(stop, len(values))):
                is_chance = abs(values[at]) < 100 and n_cells[at] < _LEAST_SHARE_OF_99 * len(table)
                if _is_far(values[at], *ordinary[name]) and not is_chance:
                    counts[float(values[at])] += n_cells[at]
    recurring = sorted(value for value, count in counts.items() if count > 1)
    found = (
        Placeholders(name, tuple(value for value in recurring if _is_far(value, least, most)))
        for name, (least, most) in ordinary.items()
        if least is not None
    )
    return tuple(each for each in found if each.values)


def _is_nines(value: float) -> bool:
    # Seven digits are all that single precision keeps of -999.9.
    return bool(_NINES.fullmatch(f"{value:.{7 if value % 1 else 16}g}"))


def _is_far(value: float, least: float, most: float) -> bool:
    is_impossible = value <= -999 and least >= 0
    return bool(is_impossible or max(least - value, value - most) > _FAR * (most - least) + 1)


def without_placeholders(
    table: pa.Table, placeholders: Sequence[Placeholders]
) -> tuple[pa.Table, list[str]]:
    """With a note on those that it had."""
    names: list[str] = []
    seen: set[float] = set()
    for each in placeholders:
        cells = table[each.name]
        is_missing = pc.is_in(cells, pa.array(each.values))
        if held := cells.filter(is_missing).unique().to_pylist():
            names.append(each.name)
            seen.update(held)
            place = table.schema.get_field_index(each.name)
            table = table.set_column(place, each.name, pc.if_else(is_missing, None, cells))
    quoted = ", ".join(f"{value:.{7 if value % 1 else 16}g}" for value in sorted(seen)[:5])
    note = (
        f"Read as a placeholder for a missing number, being far from all other values: {quoted} "
        f"in {quote_some(names, 10)}. Declaring a column's type keeps it as a number."
    )
    return table, [note] if names else []


@dataclass(frozen=True)
class Boilerplate:
    """Passages that a column's texts share, as the runs of a few tokens that make them up."""

    name: str
    of_all: tuple[str, ...]
    of_many: tuple[str, ...]
    """These passages keep their ends, since it may matter which of them a text has."""
    shingle: int = _SHINGLE
    most_characters: int = _MOST_CHARACTERS

    @classmethod
    def find(cls, name: str, cells: pa.ChunkedArray) -> Self | None:
        cells = cells.drop_null()
        some = cells.take(np.random.default_rng(0).permutation(len(cells))[:_TEXTS_COMPARED])
        texts = [text[:_MOST_CHARACTERS] for text in some.unique().to_pylist()]
        length = sum(map(len, texts)) / (len(texts) or 1)
        if length < _LEAST_REMOVED:
            return None
        texts = texts[: max(int(_CHARACTERS_COMPARED / length), 10)]
        counts = Counter(
            run for text in texts for run in set(_shingles(_TOKEN.findall(text), _SHINGLE))
        )
        of_all, of_many = (
            tuple(sorted(run for run, n in counts.items() if n >= max(share * len(texts), fewest)))
            for share, fewest in ((_NEARLY_ALL, 2), (_MANY, _FEWEST_TEXTS))
        )
        found = cls(name, of_all, of_many)
        removed = np.mean([len(text) - len(found.removed_from(text)) for text in texts])
        return found if removed >= _LEAST_REMOVED else None

    def removed_from(self, text: str) -> str:
        tokens, width = _TOKEN.findall(text[: self.most_characters]), self.shingle
        runs, (of_all, of_many) = _shingles(tokens, width), self._sets
        is_kept = np.ones(len(tokens), bool)
        for shared, margin in ((of_all, 0), (of_many, width)):
            start = 0
            for is_shared, alike in groupby(runs, shared.__contains__):
                stop = start + len(list(alike))
                if is_shared:
                    is_kept[start + margin : stop + width - 1 - margin] = False
                start = stop
        pieces = groupby(zip(tokens, is_kept.tolist(), strict=True), lambda pair: pair[1])
        return " ".join("".join(t for t, _ in piece).strip() for kept, piece in pieces if kept)

    @cached_property
    def _sets(self) -> tuple[frozenset[str], frozenset[str]]:
        return frozenset(self.of_all), frozenset(self.of_many)


def _shingles(tokens: list[str], width: int) -> list[str]:
    bare = [token.rstrip() for token in tokens]
    return [" ".join(bare[at : at + width]) for at in range(len(bare) - width + 1)]


@dataclass(frozen=True)
class CleanCells:
    cells: Cells
    placeholders: Sequence[Placeholders]
    boilerplate: Sequence[Boilerplate]

    def __len__(self) -> int:
        return len(self.cells)

    def numbers(self, names: tuple[str, ...]) -> Doubles:
        numbers = self.cells.numbers(names)
        places = {name: at for at, name in enumerate(names)} if self.placeholders else {}
        for each in self.placeholders:
            if each.name in places:
                column = numbers[:, places[each.name]]
                for value in each.values:
                    column[column == value] = np.nan
        return numbers

    def strings(self, name: str) -> list[str | None]:
        texts = self.cells.strings(name)
        for shared in self.boilerplate:
            if shared.name == name:
                return [text and shared.removed_from(text) for text in texts]
        return texts

    def days(self, name: str) -> Doubles:
        return self.cells.days(name)

    def vectors(self, name: str, missing: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.cells.vectors(name, missing)
