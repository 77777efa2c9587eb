"""Tests of whether two samples of rows differ.

Where both are at hand, as the labeled and the unlabeled rows are, a classifier tries to tell them
apart. Where only counts were kept, as for traffic, each share gets Fisher's exact test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import stats
from scipy.stats import hypergeom
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors

from safelabel.arrays import Ints
from safelabel.features.histograms import Event, totals_of
from safelabel.features.pipeline import Pipeline
from safelabel.features.screening import usable_columns
from safelabel.tables.names import quote_some
from safelabel.tables.schema import Column, Notation

Doubles = NDArray[np.float64]

_FEWEST_ROWS = 10
_MOST_ROWS = 2_000
"""Of each kind."""
_FALSE_ALARMS = 0.002
"""For each of the two tests: of the rows as a whole, and of all the columns one by one."""
_SUSPECT = 0.05
_LEAST_AUC = 0.6
_LEAST_GAP = 0.15
"""Between two distribution functions. A smaller one may be real, but is harmless."""
_ISOLATED = 2.0
"""Times the distance within which 99 in 100 unlabeled rows have a neighbour."""

_LEAST_EFFECT = 0.2
"""Cohen's h, as from 50% to 60% or from none to 1%. Many rows would make any change certain."""
_CERTAIN = 1e-9


@dataclass(frozen=True)
class Shift:
    differs: bool
    auc: float
    """How well a held-out classifier tells the two kinds of row apart. A half is not at all."""
    columns: list[str]
    isolated: NDArray[np.intp]
    """Labeled rows with no unlabeled row anywhere near, the farthest first."""


def measure_shift(values: pa.Table, columns: Sequence[Column], labeled: Ints) -> Shift | None:
    """On a sample of each kind. None when either has too few rows."""
    if not columns or not (drawn := _draw(len(values), labeled)):
        return None
    ours, theirs = drawn
    sample = values.take(np.r_[ours, theirs])
    if not (columns := usable_columns(sample, columns)[0]):
        return None
    pipeline = Pipeline.fit(sample, columns, Notation())
    features = _evenly_weighted(pipeline.encode(sample).features, pipeline.origins)
    is_labeled = np.arange(len(sample)) < len(ours)

    auc, p_value = _separability(features, is_labeled)
    differing = _differing(features, pipeline, is_labeled)
    differs = bool(differing) or (auc >= _LEAST_AUC and p_value < _FALSE_ALARMS)
    return Shift(differs, auc, differing, ours[_isolated(features, is_labeled)])


def notes_on_shift(features: NDArray[np.floating], pipeline: Pipeline, labeled: Ints) -> list[str]:
    """For a job, which has the features already, and spares wide columns unless in doubt."""
    if not (drawn := _draw(len(features), labeled)):
        return []
    sample = _evenly_weighted(features[np.concatenate(drawn)], pipeline.origins)
    is_labeled = np.arange(len(sample)) < len(drawn[0])
    auc, p_value = _separability(sample, is_labeled)
    differing = _differing(sample, pipeline, is_labeled, wide_too=p_value < _SUSPECT)
    if not (differing or (auc >= _LEAST_AUC and p_value < _FALSE_ALARMS)):
        return []
    where = f" in {quote_some(differing)}" if differing else ""
    return [
        f"The labeled rows are unlike the unlabeled rows{where}, so they are not a random sample "
        "of them. Accuracy and probabilities may not hold there. Label some rows at random, as a "
        "gold set."
    ]


def _draw(n_rows: int, labeled: Ints) -> list[NDArray[np.intp]]:
    """Some labeled rows and some unlabeled, or nothing if either kind has too few."""
    if min(len(labeled), n_rows - len(labeled)) < _FEWEST_ROWS:
        return []
    rng = np.random.default_rng(0)
    return [
        rng.permutation(rows)[:_MOST_ROWS]
        for rows in (labeled, np.delete(np.arange(n_rows), labeled))
    ]


def _differing(
    features: Doubles, pipeline: Pipeline, is_labeled: NDArray[np.bool_], wide_too: bool = True
) -> list[str]:
    level, widths = _FALSE_ALARMS / len(pipeline.columns), np.bincount(pipeline.origins)
    return [
        column.name
        for block, (column, width) in enumerate(zip(pipeline.columns, widths, strict=False))
        if (width == 1 or (width and wide_too))
        and _differs(features[:, pipeline.origins == block], is_labeled, level)
    ]


def _evenly_weighted(features: NDArray[np.floating], origins: NDArray[np.intp]) -> Doubles:
    centred = features - features.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.bincount(origins, weights=centred.var(axis=0)))[origins]
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def _separability(features: Doubles, is_labeled: NDArray[np.bool_]) -> tuple[float, float]:
    """The held-out AUC of a linear classifier, and the chance of one as high without a shift."""
    classifier = RidgeClassifier(alpha=len(features) / 20, class_weight="balanced", solver="lsqr")
    scores = cross_val_predict(
        classifier, features, is_labeled, cv=StratifiedKFold(5), method="decision_function"
    )
    test = stats.mannwhitneyu(scores[is_labeled], scores[~is_labeled], alternative="greater")
    auc = float(test.statistic / is_labeled.sum() / (~is_labeled).sum())
    # Folds share their training rows, so the statistic varies up to twice as much as the test's.
    return auc, float(stats.norm.sf(stats.norm.isf(test.pvalue) / np.sqrt(2)))


def _differs(block: Doubles, is_labeled: NDArray[np.bool_], level: float) -> bool:
    if block.shape[1] > 1:
        auc, p_value = _separability(block, is_labeled)
        return auc >= 0.5 + _LEAST_GAP / 2 and p_value < level
    test = stats.ks_2samp(block[is_labeled, 0], block[~is_labeled, 0], method="asymp")
    return bool(test.statistic >= _LEAST_GAP and test.pvalue < level)


def _isolated(features: Doubles, is_labeled: NDArray[np.bool_]) -> NDArray[np.intp]:
    unlabeled = np.unique(features[~is_labeled], axis=0)
    if len(unlabeled) < _FEWEST_ROWS:
        return np.arange(0)
    # The fifth neighbour, since in few dimensions the first is sometimes far by chance.
    search = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(unlabeled)
    usual = np.quantile(search.kneighbors()[0][:, -1], 0.99)
    distances = search.kneighbors(features[is_labeled])[0][:, 0]
    farthest_first = np.argsort(-distances)
    return np.asarray(farthest_first[distances[farthest_first] > _ISOLATED * usual])


class Change(NamedTuple):
    chance: float
    """Of so large a change in any of the part's events, were there no drift."""
    summary: str


def largest_change(events: list[Event], then: Ints, lately: Ints) -> Change | None:
    old, new = totals_of(events, then), totals_of(events, lately)
    rise_only = [event.rise_only for event in events]
    n_old, n_new = then.sum(), lately.sum()
    effects = 2 * (np.arcsin(np.sqrt(new / n_new)) - np.arcsin(np.sqrt(old / n_old)))
    large = np.flatnonzero(np.where(rise_only, effects, abs(effects)) >= _LEAST_EFFECT)
    if not len(large):
        return None
    drawn = (n_old + n_new, (old + new)[large], n_new)
    tails = np.minimum(hypergeom.cdf(new[large], *drawn), hypergeom.sf(new[large] - 1, *drawn))
    # Where values went says more than where they no longer are.
    clearest = large[tails <= max(tails.min(), _CERTAIN)]
    best = max(clearest, key=lambda event: (effects[event] > 0, abs(effects[event])))
    now_share, old_share = new[best] / n_new, old[best] / n_old
    summary = f"{now_share:.0%} {events[best].words}, against {old_share:.0%} in training."
    return Change(2 * len(events) * tails.min(), summary)
