"""Groups of unlabeled rows that no class explains.

Rows are joined into a tree by average linkage. A group is a largest branch that has no label and
whose rows are novel.
"""

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import num_obs_y

from safelabel.arrays import Floats, Ints
from safelabel.learning.method import Fit, Size, TrainingSet
from safelabel.learning.novelty import NOVEL_ABOVE

POOL = 4_000
"""The unlabeled rows searched. The tree costs the square."""
MOST_LABELS = 1_000
SMALLEST = 10

_RATHER_NOVEL = 0.8
"""Enough for a group so large that it would hardly lack a label by chance, and for any group where
the unlabeled rows as a whole show unknown classes. Others must be plainly novel."""
_BY_CHANCE = 0.05
_TELLING_SHARE = 0.1
"""Of rows of unknown classes. A lower estimate is often luck."""
_APART = 2.0
"""Two halves are two groups if they lie this much farther apart than their own rows do."""
_MOST_COMPARED = 200


def peak_memory(size: Size) -> int:
    """The distance of each pair, and the tree's own copy of them."""
    return 8 * (min(size.rows - size.labels, POOL) + min(size.labels, MOST_LABELS)) ** 2


def discover(fit: Fit, training: TrainingSet, pool: Ints, unknown_share: float) -> list[Ints]:
    """Places in `pool`: the largest group first, and in each the most typical row first."""
    if len(pool) < SMALLEST:
        return []
    labeled = np.random.default_rng(0).permutation(training.labeled)[:MOST_LABELS]
    rows, has_unknown = np.r_[pool, labeled], unknown_share >= _TELLING_SHARE
    distances = fit.predictor.pairwise_distances(training.features[rows])
    novelty = np.asarray(fit.prediction.novelty)[rows]
    tree = linkage(distances, "average")
    n_labels, total_novelty = _branch_totals(
        tree, np.c_[np.arange(len(rows)) >= len(pool), novelty]
    ).T

    def is_group(branch: ClusterNode) -> bool:
        by_chance = (len(pool) / len(rows)) ** branch.count * len(pool) / branch.count
        least = _RATHER_NOVEL if has_unknown or by_chance < _BY_CHANCE else NOVEL_ABOVE
        is_novel = not n_labels[branch.id] and total_novelty[branch.id] >= least * branch.count
        return is_novel and not _falls_apart(branch, distances)

    groups, branches = [], [to_tree(tree)]
    while branches:
        if (branch := branches.pop()).count < SMALLEST:
            continue
        if is_group(branch):
            members = np.array(branch.pre_order())
            groups.append(members[_from_the_rest(members, distances).argsort()])
        else:
            branches += [branch.left, branch.right]
    return sorted(groups, key=len, reverse=True)


def _branch_totals(tree: Floats, values: Floats) -> Floats:
    totals: Floats = np.r_[values, np.zeros((len(tree), values.shape[1]))]
    for branch, halves in enumerate(tree[:, :2].astype(int), len(values)):
        totals[branch] = totals[halves].sum(axis=0)
    return totals


def _falls_apart(branch: ClusterNode, distances: Floats) -> bool:
    """Stray rows that cling to a group are looked past."""
    smaller, larger = sorted((branch.left, branch.right), key=lambda half: half.count)
    while smaller.count < SMALLEST:
        if larger.count < 2 * SMALLEST:
            return False
        branch = larger
        smaller, larger = sorted((branch.left, branch.right), key=lambda half: half.count)
    within = (
        _from_the_rest(np.array(half.pre_order()), distances).mean() for half in (smaller, larger)
    )
    return bool(branch.dist > _APART * max(within))


def _from_the_rest(members: Ints, distances: Floats) -> Floats:
    """Each one's mean distance from the others, or from an even sample of many."""
    others = members[:: 1 + len(members) // _MOST_COMPARED]
    low, high = np.minimum.outer(members, others), np.maximum.outer(members, others)
    pair = num_obs_y(distances) * low + high - (low + 2) * (low + 1) // 2
    return np.asarray(np.where(low == high, 0, distances[pair]).mean(axis=1))
