"""Near copies: small sets of rows that lie much closer to each other than to any other row.

Two things look like that and are not. In a dense table some rows are close by chance, so the gap
around a set must be wider than chance leaves. In a discrete table rows gather in cells, so a set
must be tighter than rows are when each column is shuffled by itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.holdout import joined
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.scaling import Scaler
from safelabel.threads import slices

_FEWEST_ROWS = 20
_LARGEST, _LARGEST_OF_DUPLICATES = 64, 8
"""The distinct rows that a set may have."""

_GAP, _GAP_OF_TEXT = np.log([3, 1.5])
"""How many times farther a set's nearest outsider is than its farthest member."""
_DUPLICATE_GAP, _DUPLICATE_GAP_OF_TEXT = np.log([20, 5])
_GAP_AS_A_RULE, _AS_A_RULE = np.log(1.2), 2 / 3
"""Looser sets occur in many a table. They count where they hold this share of the rows."""
_FALSE_SETS = 0.1
"""The share of the sets found that may be chance, by Benjamini and Hochberg's rule."""
_MOST_WHEN_SHUFFLED = 0.25
"""Of the pairs that are as close as a set's rows, the share that shuffled columns may have too."""

_MOST_OF_CLASS, _SETS_PER_CLASS = 2 / 3, 3
"""A larger set is just a class, or a kind within one."""
_TIGHT, _FEW, _FEW_OF_ALL = np.log(5), 3, 1 / 30
"""But a few rows within such a gap are copies, however small the classes are."""
_PROSE_TERMS = 12
"""Words and pairs of words. Shorter texts are often the same by chance."""
_STEADY = 0.01
"""Of a column's variance. One that differs less between neighbours keeps its weight."""

_WIDTH = 256
"""Text and very wide rows are hashed to so many features, which moves a distance by about 4%."""
_TREES, _TREES_FOR_DUPLICATES = 4, 2
_LEAF_PER_NEIGHBOUR, _SMALLEST_LEAF = 16, 128
_AT_ONCE = 256
_LEAST_DISTANCE = 1e-6


def near_copies(rows: Blocks, strata: Ints) -> Ints:
    """(l,) the same number for labeled rows that would vouch for each other.

    Those are copies and near copies of a row, and the similar rows of one person or thing.
    """
    sets = _similar(rows, strata)
    if rows.has_text and np.ptp(rows.table, axis=0).any() and _is_prose(rows):
        # A model may go by the text alone, whatever the other columns say.
        texts = Blocks(np.zeros((len(rows), 1)), np.arange(1), rows.ngrams)
        sets = joined(sets, _similar(texts, strata))
    return sets


def near_duplicates(rows: Blocks) -> list[Ints]:
    """The rows of each set that is all but identical. Exact copies alone make no such set."""
    first, copy_of = _distinct(rows.identities())
    if len(first) < _FEWEST_ROWS:
        return []
    features, origins = _features(rows[first])
    gap = _DUPLICATE_GAP_OF_TEXT if rows.has_text else _DUPLICATE_GAP
    found = _Candidates.of(features, origins, _LARGEST_OF_DUPLICATES, gap, _TREES_FOR_DUPLICATES)
    sets = found.beyond_chance(gap)
    members = np.flatnonzero(_have_company(sets)[copy_of])
    members = members[np.argsort(sets[copy_of[members]], kind="stable")]
    ends = np.flatnonzero(np.diff(sets[copy_of[members]], append=-1)) + 1
    return list(np.split(members, ends)[:-1])


def _similar(rows: Blocks, strata: Ints) -> Ints:
    first, copy_of = _distinct(rows.identities())
    if len(first) < _FEWEST_ROWS:
        return copy_of
    features, origins = _features(rows[first])
    found = _Candidates.of(_steadied(features, origins), origins, _LARGEST, _GAP_AS_A_RULE, _TREES)
    found = replace(
        found, sets=[each.only(~each.are_classes(strata[first])) for each in found.sets]
    )
    sets = found.beyond_chance(_GAP_AS_A_RULE)
    if _have_company(sets).mean() < _AS_A_RULE:
        is_text_alone = rows.has_text and not np.ptp(rows.table, axis=0).any()
        sets = found.beyond_chance(_GAP_OF_TEXT if is_text_alone else _GAP)
    return sets[copy_of]


def _have_company(sets: Ints) -> Bools:
    return np.bincount(sets)[sets] > 1


def _is_prose(rows: Blocks) -> bool:
    """Texts of some length, which mostly differ."""
    terms = sum(np.diff(words.indptr) for words in rows.ngrams[::2])
    texts = replace(rows, table=rows.table[:, :0]).identities()
    return bool(np.median(terms) >= _PROSE_TERMS and 2 * len(_distinct(texts)[0]) >= len(rows))


def _distinct(table: Floats) -> tuple[Ints, Ints]:
    """The first of each kind of row, and each row's kind."""
    table = np.ascontiguousarray(table + 0.0)
    as_bytes = table.view(f"V{table.shape[1] * table.itemsize}").ravel()
    _, first, kind = np.unique(as_bytes, return_index=True, return_inverse=True)
    # In the order of the table, as an order by value would depend on the units.
    return np.sort(first), np.argsort(np.argsort(first))[kind]


def _features(rows: Blocks) -> tuple[Floats, Ints]:
    """Scaled, with their origins. The text weighs as much as all other columns together."""
    table = Scaler.fit(rows, "auto", np.arange(0)).apply(rows.table).astype(np.float32)
    if not rows.has_text:
        return table, rows.origins
    weighted = [TfidfTransformer(sublinear_tf=True).fit_transform(each) for each in rows.ngrams]
    text = _hashed(sparse.hstack(weighted, format="csr")).toarray()
    text *= np.sqrt((table.var(axis=0).sum() or 1) / len(weighted))
    return np.hstack([table, text]), np.r_[rows.origins, np.full(_WIDTH, rows.origins.max() + 1)]


def _hashed(features: sparse.csr_array) -> sparse.csr_array:
    """A count sketch."""
    width, rng = features.shape[1], np.random.default_rng(0)
    signs = rng.choice(np.array([-1, 1], np.float32), width)
    places = np.arange(width), rng.permutation(width) % _WIDTH
    return features @ sparse.csr_array((signs, places), (width, _WIDTH))


def _steadied(features: Floats, origins: Ints) -> Floats:
    """Less weight for the columns in which neighbours differ most, as they would hide a set."""
    spreads = np.bincount(origins, features.var(axis=0))
    varies = spreads > 0
    for _ in range(2 if varies.sum() > 1 else 0):
        nearest = _Neighbours.of(features, 1, _TREES).rows[:, 1]
        between = np.bincount(origins, ((features - features[nearest]) ** 2).mean(axis=0) / 2)
        usual = max(np.median(between[varies]), _STEADY * np.median(spreads[varies]))
        features = features * np.sqrt(usual / between.clip(usual), dtype=np.float32)[origins]
    return features


def _shuffled(features: Floats, origins: Ints) -> Floats:
    """Column by column. Texts and vectors do not repeat, so their features go one by one."""
    shuffled, rng = np.empty_like(features), np.random.default_rng(0)
    for origin in np.unique(origins):
        column = features[:, origins == origin]
        repeats = column.shape[1] == 1 or len(_distinct(column)[0]) <= len(column) / 2
        shuffle = rng.permutation if repeats else rng.permuted
        shuffled[:, origins == origin] = shuffle(column, axis=0)
    return shuffled[_distinct(shuffled)[0]]


@dataclass(frozen=True)
class _Sets:
    """Of one size, m. Each row's nearest m − 1 are the others of its set."""

    members: Ints
    """(sets, m)."""
    reach: Floats
    """The usual distance from a member to the farthest other."""
    gaps: Floats
    """The log of how many times farther the nearest outsider is."""

    def only(self, kept: Bools) -> Self:
        return type(self)(self.members[kept], self.reach[kept], self.gaps[kept])

    def are_classes(self, strata: Ints) -> Bools:
        own, size, sizes = strata[self.members], self.members.shape[1], np.bincount(strata)
        alike = (own[:, :, None] == own[:, None]).sum(axis=2)
        share = np.where(2 * alike > size, alike / sizes[own], 0).max(axis=1)
        is_large = _SETS_PER_CLASS * size > sizes[sizes > 0].mean()
        are_copies = (size <= max(_FEW, _FEW_OF_ALL * len(strata))) & (self.gaps >= _TIGHT)
        return np.asarray((share > _MOST_OF_CLASS) | (is_large & ~are_copies))


@dataclass(frozen=True)
class _Candidates:
    """Sets with a gap around them, that are tighter than shuffled columns explain."""

    sets: list[_Sets]
    """From pairs upward."""
    dimension: float
    n_rows: int

    @classmethod
    def of(cls, features: Floats, origins: Ints, largest: int, gap: float, trees: int) -> Self:
        count = min(largest, len(features) // 2)
        real = _Neighbours.of(features, count, trees)
        sets = [each.only(each.gaps >= gap) for each in real.closed()]
        if sets := [each for each in sets if len(each.gaps)]:
            shuffled = _shuffled(features, origins)
            by_chance = _Neighbours.of(shuffled, min(count, len(shuffled) - 1), trees)
            sets = [
                each.only(
                    by_chance.within(each.reach) <= _MOST_WHEN_SHUFFLED * real.within(each.reach)
                )
                for each in sets
            ]
        return cls(sets, real.dimension(), len(features))

    def beyond_chance(self, gap: float) -> Ints:
        """Each row's largest set with at least that gap, where that is no chance.

        Among evenly spread rows, the chance of a gap g after j neighbours is exp(−g j dimension).
        """
        wide, numbers = [each.only(each.gaps >= gap) for each in self.sets], np.arange(self.n_rows)
        surprises = [self.dimension * each.gaps * (each.members.shape[1] - 1) for each in wide]
        falling = -np.sort(-np.concatenate([[], *surprises]))
        needed = np.log(self.n_rows / 2 / _FALSE_SETS / np.arange(1, len(falling) + 1))
        least = needed[falling >= needed].min(initial=np.inf)
        for each in wide:
            # A set within a set is one row, or two people would often seem to be one.
            others = np.count_nonzero(np.diff(np.sort(numbers[each.members]), axis=1), axis=1)
            members = each.members[self.dimension * each.gaps * others >= least]
            numbers[members] = members.min(axis=1, keepdims=True)
        return np.unique(numbers, return_inverse=True)[1]


@dataclass(frozen=True)
class _Neighbours:
    """Both are (n, k + 1): each row itself, and then its k nearest."""

    rows: Ints
    distances: Floats

    @classmethod
    def of(cls, features: Floats, count: int, trees: int) -> Self:
        """Many rows are compared only within the leaves of random projection trees.

        That misses some neighbours, but hardly the very near ones, and takes about linear time.
        """
        if features.shape[1] > 2 * _WIDTH:
            features = features @ _hashed(sparse.eye_array(features.shape[1], format="csr"))
        leaf_size, rng = max(_LEAF_PER_NEIGHBOUR * count, _SMALLEST_LEAF), np.random.default_rng(0)
        if len(features) <= trees * leaf_size:
            trees, leaf_size = 1, len(features)
        shape = (len(features), count + 1)
        found = cls(np.full(shape, -1), np.full(shape, np.inf, np.float32))
        for _ in range(trees):
            for leaf in _leaves(features, leaf_size, rng):
                found._add(leaf, features[leaf].astype(np.float64))
        return found

    def _add(self, leaf: Ints, points: Floats) -> None:
        """Keep the nearest among the leaf's rows and those that were found before."""
        count = self.rows.shape[1]
        for part in slices(len(leaf), _AT_ONCE):
            some, squared = leaf[part], squared_distances(points[part], points)
            squared = squared.astype(np.float32).clip(_LEAST_DISTANCE**2)
            np.fill_diagonal(squared[:, part], 0)
            nearest = np.argpartition(squared, count - 1, axis=1)[:, :count]
            before = self.rows[some]
            again = leaf[leaf.searchsorted(before).clip(max=len(leaf) - 1)] == before
            new = np.sqrt(np.take_along_axis(squared, nearest, 1))
            distances = np.hstack([new, np.where(again, np.inf, self.distances[some])])
            order = np.argsort(distances, axis=1, kind="stable")[:, :count]
            self.rows[some] = np.take_along_axis(np.hstack([leaf[nearest], before]), order, 1)
            self.distances[some] = np.take_along_axis(distances, order, 1)

    def closed(self) -> Iterator[_Sets]:
        """From pairs upward."""
        # Rows that name the same set have the same sum of random numbers.
        marks = np.random.default_rng(0).integers(2**63, size=len(self.rows), dtype=np.uint64)
        sums = marks.copy()
        for size in range(2, self.rows.shape[1]):
            sums += marks[self.rows[:, size - 1]]
            firsts = np.flatnonzero(sums[self.rows[:, size - 1]] == sums)
            members = self.rows[firsts, :size]
            agreed = (sums[members] == sums[firsts, None]).all(axis=1)
            members = members[agreed & (members.min(axis=1) == firsts)]
            inner, outer = (np.log(self.distances[members, place]) for place in (size - 1, size))
            yield _Sets(members, np.exp(inner.mean(axis=1)), (outer - inner).mean(axis=1))

    def within(self, distances: Floats) -> Floats:
        """How many neighbours a row has within each, on average."""
        with_ties = 1.001 * distances
        return np.asarray(self._ascending.searchsorted(with_ties, "right") / len(self.rows))

    @cached_property
    def _ascending(self) -> Floats:
        return np.sort(self.distances[:, 1:], axis=None)

    def dimension(self) -> float:
        """Of the space that the rows fill, by how much farther twice as many neighbours reach."""
        count = self.rows.shape[1] - 1
        growth = np.median(np.log(self.distances[:, count] / self.distances[:, count // 2]))
        return float(np.log(count / (count // 2)) / max(growth, 1e-3))


def _leaves(features: Floats, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Halved again and again, across the line through two of the rows."""
    branches = [np.arange(len(features))]
    while branches:
        if len(rows := branches.pop()) <= size:
            yield np.sort(rows)
            continue
        one, other = features[rng.choice(rows, 2, replace=False)]
        order = np.argpartition(features[rows] @ (one - other), len(rows) // 2)
        branches += np.array_split(rows[order], 2)
