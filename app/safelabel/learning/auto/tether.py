"""The ℓ1 tie between the model and its baseline, and the evidence that sets its strength."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from safelabel.arrays import Bools, Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import Graph, NodeAverage
from safelabel.learning.auto.labeled import Labeled, best_gain
from safelabel.learning.numerics.distances import squared_norms


@dataclass(frozen=True)
class Islands:
    """Clusters that no label reaches. Nothing held out can vouch for the model there."""

    indicator: NodeAverage | None
    """1 on the islands and 0 elsewhere, if there are any."""
    share: float
    """Of the graph's nodes."""
    sole_label: Bools
    """(p,) labeled points whose cluster would be an island if they were held out."""

    @classmethod
    def none(cls, labeled: Labeled) -> Self:
        return cls(None, 0, np.zeros(len(labeled.points), dtype=bool))

    @classmethod
    def find(cls, graph: Graph, labeled: Labeled) -> Self:
        count, cluster = connected_components(graph.edges, directed=False)
        home = cluster[graph.neighbourhood.links(labeled.points)[0][:, 0]]
        one_for_each_group = np.unique(np.c_[home, labeled.point_holdout.groups], axis=0)[:, 0]
        labels = np.bincount(one_for_each_group, minlength=count)
        large = np.bincount(cluster) >= recipe.SMALLEST_ISLAND
        stranded = (large & (labels == 0))[cluster].astype(np.float64)
        indicator = NodeAverage(graph.neighbourhood, stranded[:, None]) if stranded.any() else None
        return cls(indicator, float(stranded.mean()), (large & (labels == 1))[home])

    def notes(self) -> list[str]:
        if not self.indicator:
            return []
        return [
            f"About {max(self.share, 0.01):.0%} of the rows lie in clusters with no label. "
            "There the model follows its baseline; labeling a few of them would help."
        ]


def tether(mix: Floats, baseline: Floats, slack: Floats | float, epsilon: float) -> Floats:
    """Row by row, the f that minimises |f − mix|² + λ φ(|f − baseline|), with φ the ℓ1 loss.

    It is given slack = ε / (ε + λ): 1 returns `mix` and 0 returns `baseline`. Small offsets
    from the baseline are cut to that share, and large ones lose at most λ/2.
    """
    return baseline + kept_share(mix - baseline, slack, epsilon) * (mix - baseline)


def kept_share(offsets: Floats, slack: Floats | float, epsilon: float) -> Floats:
    """(m, 1) the root k of the quadratic k (1 + λ μ(k |offset|)) = 1."""
    pull = 2 * slack * np.sqrt(squared_norms(offsets))
    root = np.sqrt((epsilon - pull) ** 2 + 4 * slack * epsilon * pull)
    kept: Floats = (2 * slack * epsilon / (epsilon - pull + root))[:, None]
    return kept


def earned_slack(
    mix: Floats, baseline: Floats, labeled: Labeled, noise_rate: float
) -> tuple[float, Floats]:
    """The slack that (p, c) held-out scores earn: from all points, and (p,) without each.

    It rests on the gain in the metric and in likelihood, which few labels each measure too roughly.
    """
    rows, labels = labeled.copy_of, labeled.labels
    merits = labeled.task.merits(mix[rows], labels) - labeled.task.merits(baseline[rows], labels)
    baseline_loss, mix_loss = (labeled.losses(best_gain(s, labeled) * s) for s in (baseline, mix))
    holdout = labeled.holdout
    # A group is one piece of evidence, of which each of its scored rows has a part.
    parts = holdout.scored / np.maximum(holdout.totals(1.0 * holdout.scored), 1)[holdout.groups]
    gains = holdout.totals(parts[:, None] * np.c_[merits, baseline_loss - mix_loss])[holdout.groups]
    moments = parts[:, None] * np.c_[gains, gains**2, np.ones(len(gains))]
    head_start = recipe.HEAD_START_ON_TEXT if labeled.rows.has_text else 0.0
    head_start += recipe.HEAD_START_BY_NOISE * noise_rate
    without = _slack(holdout.outside(moments)[labeled.first_labels], head_start)
    return float(_slack(moments.sum(axis=0), head_start)), without


def _slack(moments: Floats, head_start: float) -> Floats:
    total, squares, count = np.split(moments, [2, 4], axis=-1)
    spread = squares - total**2 / np.maximum(count, 1)
    standard_errors = total / np.sqrt(spread + recipe.IMAGINED_VARIANCE)
    slack: Floats = np.clip((standard_errors.mean(axis=-1) + head_start) / recipe.CONVINCING, 0, 1)
    return slack
