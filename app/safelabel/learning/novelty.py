"""How unlike the labeled classes a row is.

A row is *strange* if its nearest label is far away, and much farther than the unlabeled rows around
it: a cluster that no label reaches. Its novelty is the share of the labeled rows that are less
strange, when each is judged without its own label. So rows of known classes spread evenly from 0
to 1.
"""

from dataclasses import dataclass, replace
from math import comb
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.centres import Centres
from safelabel.learning.holdout import Holdout
from safelabel.threads import in_threads, slices

NOVEL_ABOVE = 0.95

_MOST_LABELS = 1_000
"""Each slows every prediction, and more would move a rank little."""
_BACKGROUND, _FEWEST_IN_BACKGROUND, _BACKGROUND_PARTS = 900, 45, 9
"""The unlabeled rows kept, and twice as many of text. The median of the nearest in each part is
about the sixth nearest of all, and needs no sorting."""
_BACKGROUND_WEIGHT = 0.8
"""At 1, a row that is far from everything would be as ordinary as any."""
_FLOOR = 1e-3
"""Under the root, of the mean squared distance. Near 0 a root would magnify rounding."""
_COPY = 0.01
"""Of the floor: a background row nearer than this is the row itself, but for rounding."""
_RANKS = 100
_BLUR = 0.4
"""Of the strangeness's deviation, over the root of the ranks. It parts rows beyond all labels."""
_VALUES_AT_ONCE = 2**18
"""Distances, few enough to stay in the processor's cache."""
_PAIRED_AT_ONCE = 256


def draw_background(unlabeled: Ints, has_text: bool, seed: int) -> Ints:
    size = (
        min(len(unlabeled), _BACKGROUND * (1 + has_text)) // _BACKGROUND_PARTS * _BACKGROUND_PARTS
    )
    return np.random.default_rng(seed).choice(
        unlabeled, size * (size >= _FEWEST_IN_BACKGROUND), False
    )


@dataclass(frozen=True)
class Metric:
    """Squared distances in some of the blocks `table`, `embedding` and `ngrams`, added up."""

    blocks: tuple[str, ...]
    factors: tuple[float, ...]

    @classmethod
    def of(cls, shares: dict[str, float], centres: Centres) -> Self:
        """Each block varies as much as its share."""
        spreads = [float(each.std()) or 1.0 for each in centres.mutual_distances(shares).values()]
        return cls(tuple(shares), tuple(np.divide(list(shares.values()), spreads).tolist()))

    def squared(self, rows: Blocks, centres: Centres) -> Floats:
        parts = [centres.distances(rows, block) for block in self.blocks]
        for part, factor in zip(parts, self.factors, strict=True):
            part *= factor
        return sum(parts[1:], parts[0])

    def pairs(self, rows: Blocks) -> Floats:
        """The distances between all rows, in SciPy's condensed form."""
        centres, distances = Centres.of(rows), np.empty(comb(len(rows), 2))

        def fill(part: slice) -> None:
            for row, squared in enumerate(self.squared(rows[part], centres), part.start):
                start, later = len(distances) - comb(len(rows) - row, 2), squared[row + 1 :]
                distances[start : start + len(later)] = np.sqrt(later.clip(0))

        in_threads(fill, slices(len(rows), _PAIRED_AT_ONCE))
        return distances


@dataclass(frozen=True)
class Novelty:
    metric: Metric
    labeled: Centres
    background: Centres | None
    background_parts: int
    background_weight: float
    floor: float
    copy_within: float
    score_weight: float
    """On text, a row is also strange if even its best class scores low."""
    ranks: Floats
    """The strangeness of held-out labeled rows, at even steps."""
    blur: float

    @classmethod
    def fit(
        cls,
        rows: Blocks,
        strata: Ints,
        holdout: Holdout,
        background: Blocks | None,
        shares: dict[str, float] | None = None,
        top_scores: Floats | float = 0.0,
    ) -> tuple[Self, Floats]:
        """From the labeled rows and any held-out `top_scores`. With those rows' own novelty."""
        kept = _fair_sample(strata)
        labeled = Centres.of(rows[kept])
        metric = Metric.of(shares or {"table": 1}, labeled)
        floor = _FLOOR * float(metric.squared(rows[kept], labeled).mean().clip(0)) or 1.0
        among = None if background is None else Centres.of(background)
        constants = (_BACKGROUND_PARTS, _BACKGROUND_WEIGHT, floor, _COPY * floor)
        model = cls(metric, labeled, among, *constants, score_weight=0, ranks=np.zeros(1), blur=1)
        remoteness = model._remoteness(rows, (holdout.groups, holdout.groups[kept]))

        spread, top_spread = remoteness.std(), np.std(top_scores)
        score_weight = float(spread / top_spread) if top_spread else 0.0
        strangeness = remoteness - score_weight * top_scores
        usual = strangeness[holdout.judges]
        count = min(len(usual), _RANKS)
        ranks = np.quantile(usual, (np.arange(count) + 0.5) / count, method="inverted_cdf")
        blur = _BLUR * max(float(ranks.std()), np.sqrt(floor)) / np.sqrt(count)
        model = replace(model, score_weight=score_weight, ranks=ranks, blur=float(blur))
        return model, model._rank(strangeness)

    def __call__(self, rows: Blocks, unfamiliar: Bools, top_scores: Floats | float = 0.0) -> Floats:
        strangeness = self._remoteness(rows) - self.score_weight * top_scores
        return np.where(unfamiliar, 1.0, self._rank(strangeness))

    def _remoteness(self, rows: Blocks, groups: tuple[Ints, Ints] | None = None) -> Floats:
        """`groups` are those of the rows and of the centres. A row does not see its own."""
        remoteness = np.empty(len(rows))
        # Text has a cost for each call, which outweighs the cache.
        step = _VALUES_AT_ONCE // (_MOST_LABELS // (8 if rows.has_text else 1))
        for part in slices(len(rows), step):
            some = rows[part] if len(rows) > step else rows
            squared = self.metric.squared(some, self.labeled)
            if groups:
                squared[groups[0][part, None] == groups[1]] = squared.max()
            remoteness[part] = self._root(squared.min(axis=1))
            if self.background:
                remoteness[part] -= self.background_weight * self._distance_to(
                    self.background, some
                )
        return remoteness

    def _distance_to(self, background: Centres, rows: Blocks) -> Floats:
        squared = self.metric.squared(rows, background)
        nearest = self._root(squared.reshape(len(rows), self.background_parts, -1).min(axis=2))
        nearest.sort(axis=1)
        # A row of the background would seem more crowded than a label, so its own part is left out.
        is_member = nearest[:, 0] < self._root(np.array(self.copy_within))
        middle = self.background_parts // 2
        return np.where(is_member, nearest[:, middle : middle + 2].mean(axis=1), nearest[:, middle])

    def _root(self, squared: Floats) -> Floats:
        return np.sqrt(np.maximum(squared, 0) + self.floor)

    def _rank(self, strangeness: Floats) -> Floats:
        # Slow to reach its ends, so that very strange rows keep their order.
        leads = (strangeness[:, None] - self.ranks) / self.blur
        return np.asarray(0.5 + (leads / np.sqrt(1 + leads**2)).mean(axis=1) / 2)


def _fair_sample(strata: Ints) -> Ints:
    """At random, but with every stratum in it."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    firsts = shuffled[np.unique(strata[shuffled], return_index=True)[1]]
    return np.union1d(firsts, shuffled[:_MOST_LABELS])
