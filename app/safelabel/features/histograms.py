"""Sorting a column's values into a few bins, so that two sets of rows can be compared by counts.

Drift holds traffic against a `ColumnReference`. A `GroupDescriber` says what sets a group apart.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from safelabel.features.categories import count_levels
from safelabel.features.cells import Doubles, as_days, matrices
from safelabel.features.text import WORDS, Tokeniser
from safelabel.tables.names import category_key
from safelabel.tables.schema import Column

Bins = NDArray[np.integer]
Hashes = NDArray[np.uint32]

MISSING = 0
"""The first bin of every column's binning."""
_UNSEEN, _OTHER, _FIRST_LEVEL = 1, 2, 3
_LEVELS_WATCHED = 20
_NEW_WORD_SHARES = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.75])

Measure = Literal["value", "date", "length", "norm", "lean"]
_VERBS: dict[Measure, str] = {
    "value": "are",
    "date": "are",
    "length": "have a length",
    "norm": "have a norm",
    "lean": "have a part along the usual vector",
}

_MOST_ROWS = 5_000
"""Ten times the traffic that is judged. More would hardly sharpen a test."""

_WORDS_SHOWN, _COLUMNS_SHOWN = 6, 3
_LEAST_LEAD = 0.3
"""Of a share among the rows over that among the others."""


class Event(NamedTuple):
    """That a row falls into one of a run of bins."""

    start: int
    stop: int
    words: str
    """They follow a share of the rows: "12% are missing"."""
    rise_only: bool = False
    """For what training rows never show, when they are sent again."""


class Binning(Protocol):
    """A frozen dataclass, listed in `model.archive.PARTS`."""

    @property
    def size(self) -> int: ...

    def bins(self, cells: pa.ChunkedArray) -> Bins: ...

    def events(self) -> Iterator[Event]: ...


_IS_MISSING = Event(MISSING, MISSING + 1, "are missing")


def totals_of(events: Sequence[Event], counts: Bins) -> Bins:
    """The rows in each event, from those in each bin."""
    up_to = np.r_[0, counts.cumsum()]
    return np.array([up_to[each.stop] - up_to[each.start] for each in events])


def fit_binnings(
    column: Column, cells: pa.ChunkedArray, sample: NDArray[np.intp]
) -> list[tuple[Binning, Bins]]:
    """Each with the bins of the sample, as they would be if its rows were new."""
    some = cells.take(sample)
    if column.type in ("number", "date"):
        return [_fit_ranges("date" if column.type == "date" else "value", some)]
    if column.type == "text":
        return [_fit_ranges("length", some), _fit_new_words(some)]
    if column.type == "vector":
        return [_fit_ranges("norm", some), *_fit_direction(some)]
    return [_fit_levels(cells, some)]


@dataclass(frozen=True)
class Ranges:
    measure: Measure
    edges: Doubles
    """Each is the top of a bin."""
    direction: Doubles | None

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def bins(self, cells: pa.ChunkedArray) -> Bins:
        return _binned(_measured(self.measure, cells, self.direction), self.edges)

    def events(self) -> Iterator[Event]:
        yield _IS_MISSING
        tops = list(map(self._spelt, self.edges))
        # The first edge lies just under the least value.
        lows = ["", f"at least {tops[0]}", *(f"over {top}" for top in tops[1:])]
        highs = ["", f"under {tops[0]}", *(f"at most {top}" for top in tops[1:]), ""]
        for start, stop in combinations(range(self.size), 2):
            if bounds := " and ".join(filter(None, (lows[start], highs[stop]))):
                yield Event(start + 1, stop + 1, f"{_VERBS[self.measure]} {bounds}")

    def _spelt(self, edge: float) -> str:
        if self.measure == "date":
            return str(np.datetime64(round(edge * 86_400), "s")).removesuffix("T00:00:00")
        return f"{round(edge, 300) + 0:.6g}"


def _fit_ranges(
    measure: Measure, cells: pa.ChunkedArray, direction: Doubles | None = None
) -> tuple[Ranges, Bins]:
    values = _measured(measure, cells, direction)
    present = values[~np.isnan(values)] if cells.null_count < len(cells) else np.zeros(1)
    edges = np.r_[
        np.nextafter(present.min(), -np.inf),
        np.quantile(present, np.arange(1, 11) / 10, method="lower"),
        # For a column that is nearly always the same.
        np.quantile(np.unique(present), [0.25, 0.5, 0.75], method="lower"),
    ]
    ranges = Ranges(measure, np.unique(edges), direction)
    return ranges, _binned(values, ranges.edges)


def _fit_direction(cells: pa.ChunkedArray) -> list[tuple[Ranges, Bins]]:
    """Embeddings all have the same norm, and move by turning."""
    if cells.null_count == len(cells):
        return []
    vectors = np.vstack(matrices(cells)).astype(np.float64)
    total = vectors.sum(axis=0)
    ranges, _ = _fit_ranges("lean", cells, total / (np.linalg.norm(total) or 1))
    others, leans = total - vectors, np.full(len(cells), np.nan)
    lengths = np.linalg.norm(others, axis=1).clip(1e-300)
    leans[cells.is_valid().to_numpy()] = (vectors * others).sum(axis=1) / lengths
    return [(ranges, _binned(leans, ranges.edges))]


def _measured(measure: Measure, cells: pa.ChunkedArray, direction: Doubles | None) -> Doubles:
    if measure == "date":
        return as_days(cells)
    if measure in ("value", "length"):
        numbers = cells if measure == "value" else pc.utf8_length(cells)
        return np.asarray(numbers.cast(pa.float64()).to_numpy())
    values = np.full(len(cells), np.nan)
    if parts := matrices(cells):
        vectors = np.vstack(parts).astype(np.float64)
        # Half precision's digits, or the rounding in norms of 1 would be watched.
        fractions, exponents = np.frexp(np.linalg.norm(vectors, axis=1))
        norms = np.ldexp(np.round(fractions * 2**11) / 2**11, exponents)
        values[cells.is_valid().to_numpy()] = norms if direction is None else vectors @ direction
    return values


def _binned(values: Doubles, edges: Doubles) -> Bins:
    return np.where(np.isnan(values), MISSING, 1 + edges.searchsorted(values))


@dataclass(frozen=True)
class Levels:
    watched: tuple[str, ...]
    known: Hashes

    @property
    def size(self) -> int:
        return _FIRST_LEVEL + len(self.watched)

    def bins(self, cells: pa.ChunkedArray) -> Bins:
        distinct = cells.unique()
        levels = [category_key(cell or "") for cell in distinct.to_pylist()]
        places = {"": MISSING} | {level: _FIRST_LEVEL + at for at, level in enumerate(self.watched)}
        others = np.where(np.isin(_hashes(levels), self.known), _OTHER, _UNSEEN)
        bins = np.array(list(map(places.get, levels, others)), np.intp)
        return np.asarray(bins[pc.index_in(cells, distinct).to_numpy()])

    def events(self) -> Iterator[Event]:
        yield _IS_MISSING
        yield Event(_UNSEEN, _OTHER, "are a category that no other training row has", True)
        for at, level in enumerate(self.watched, _FIRST_LEVEL):
            yield Event(at, at + 1, f"are {level!r:.60}")


def _fit_levels(cells: pa.ChunkedArray, sample: pa.ChunkedArray) -> tuple[Levels, Bins]:
    counts = count_levels(cells)
    repeated = [level for level, count in counts.most_common() if level and count > 1]
    watched = tuple(repeated[:_LEVELS_WATCHED])
    return Levels(watched, _hashes(counts)), Levels(watched, _hashes(repeated)).bins(sample)


@dataclass(frozen=True)
class NewWords:
    tokeniser: Tokeniser
    known: Hashes
    edges: Doubles

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def bins(self, cells: pa.ChunkedArray) -> Bins:
        texts = [set(self.tokeniser(text or "")) for text in cells.to_pylist()]
        sizes = np.array(list(map(len, texts)))
        is_new = ~np.isin(_hashes(word for text in texts for word in text), self.known)
        new = np.bincount(np.arange(len(texts)).repeat(sizes), is_new, len(texts))
        return _binned(new / np.where(sizes, sizes, np.nan), self.edges)

    def events(self) -> Iterator[Event]:
        for at, edge in enumerate(self.edges, 2):
            yield Event(at, self.size, f"have over {edge:.0%} new words", True)


def _fit_new_words(cells: pa.ChunkedArray) -> tuple[NewWords, Bins]:
    counts = Counter(word for text in cells.drop_null().to_pylist() for word in set(WORDS(text)))
    repeated = _hashes(word for word, count in counts.items() if count > 1)
    binning = NewWords(WORDS, _hashes(counts), _NEW_WORD_SHARES)
    return binning, NewWords(WORDS, repeated, _NEW_WORD_SHARES).bins(cells)


def _hashes(words: Iterable[str]) -> Hashes:
    return np.fromiter((zlib.crc32(word.encode()) for word in words), np.uint32)


@dataclass(frozen=True)
class ColumnReference:
    names: tuple[str, ...]
    """The column of each binning. A column may have several."""
    binnings: tuple[Binning, ...]
    counts: tuple[Bins, ...]

    @classmethod
    def of(cls, values: pa.Table, columns: Sequence[Column], seed: int) -> Self:
        sample = np.sort(np.random.default_rng(seed).permutation(len(values))[:_MOST_ROWS])
        fitted = [
            (column.name, binning, np.bincount(bins, minlength=binning.size))
            for column in columns
            for binning, bins in fit_binnings(column, values[column.name], sample)
        ]
        return cls(*zip(*fitted, strict=True))


class GroupDescriber:
    def __init__(self, values: pa.Table, columns: Sequence[Column], n_others: int) -> None:
        """The last `n_others` of `values` are the rows to tell a group from."""
        self._others = np.arange(len(values) - n_others, len(values))
        self._binnings = [
            (column.name, list(binning.events()), binning.bins(values[column.name]), binning.size)
            for column in columns
            if column.type != "text"
            for binning, _ in fit_binnings(column, values[column.name], np.arange(len(values)))
        ]
        texts = [values[column.name].to_pylist() for column in columns if column.type == "text"]
        self._words = [set(WORDS(" ".join(filter(None, row)))) for row in zip(*texts, strict=True)]
        self._everywhere = Counter(word for row in self._words for word in row)

    def describe(self, rows: NDArray[np.integer]) -> str:
        traits = sorted(self._traits(rows), reverse=True)[:_COLUMNS_SHOWN]
        sentences = [sentence for lead, sentence in traits if lead >= _LEAST_LEAD]
        if words := self._typical_words(rows):
            sentences.insert(0, f"Typical words: {', '.join(words)}.")
        return " ".join(sentences) or "No single column or word sets these rows apart."

    def _traits(self, rows: NDArray[np.integer]) -> Iterator[tuple[float, str]]:
        for name, events, bins, size in self._binnings:
            own, usual = (
                totals_of(events, np.bincount(bins[each], minlength=size)) / len(each)
                for each in (rows, self._others)
            )
            best = (own - usual).argmax()
            yield (
                own[best] - usual[best],
                f"In {name!r}, {own[best]:.0%} {events[best].words}, against {usual[best]:.0%} of "
                "the labeled rows.",
            )

    def _typical_words(self, rows: NDArray[np.integer]) -> list[str]:
        """Those that are both common among the rows and rare elsewhere."""
        counts = Counter(word for row in rows if self._words for word in self._words[row])

        def typicality(word: str) -> float:
            share, usual = counts[word] / len(rows), self._everywhere[word] / len(self._words)
            return float(share * np.log(share / usual))

        repeated = sorted(word for word, count in counts.items() if count > 1)
        best = sorted(repeated, key=typicality, reverse=True)[:_WORDS_SHOWN]
        return [word for word in best if typicality(word) > 0]
