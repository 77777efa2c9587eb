"""HiBUST (Covões et al., 2013): a binary tree of S4VMs for many classes, built bottom-up.

That much is from the paper's abstract. How classes are merged, and the rest, is our reconstruction.
"""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.paper.kernels import KernelFit
from safelabel.learning.paper.methods.safe_svm import S4vmParams, hedge, solve_s4vm
from safelabel.learning.paper.methods.svm import fit_svm, svm_baseline
from safelabel.learning.paper.refitting import Problem, Refitting
from safelabel.threads import in_turn


def solve_hibust(problem: Problem, params: S4vmParams) -> KernelFit:
    """Unlabeled rows go down from the root. Where they end elsewhere, the SVM is overruled."""
    labels = problem.task.guess(problem.task.expand(problem.targets))
    if len(np.unique(labels)) < 3 or not len(problem.unlabeled):
        return solve_s4vm(problem, params)
    is_open = np.ones((len(problem.unlabeled), problem.targets.shape[1]), bool)
    is_open[:] = np.isin(np.arange(is_open.shape[1]), labels)
    nodes = splits(problem.features[problem.labeled], labels)
    for (left, right), report in in_turn(nodes, problem.report):
        here = np.flatnonzero(is_open[:, left[0]])
        signs = 1.0 * np.isin(labels, left) - np.isin(labels, right)
        goes_left = _decide(replace(problem, report=report), signs, here, params)
        is_open[np.ix_(here[goes_left], right)] = is_open[np.ix_(here[~goes_left], left)] = False

    svm = problem.over_all_rows(fit_svm(problem.labeled_gram, problem.targets, params.c1))
    outputs = problem.on_unlabeled(svm)
    moves = (is_open - outputs) * (outputs.argmax(axis=1) != is_open.argmax(axis=1))[:, None]
    return replace(svm, corrections=problem.per_row(0 * problem.targets, moves))


def splits(features: Floats, labels: Ints) -> list[tuple[Ints, Ints]]:
    """The classes on either side of each node, from the root. The closest centroids merge first."""
    classes = np.unique(labels)
    centroids = [features[labels == each].mean(axis=0) for each in classes]
    _, nodes = to_tree(linkage(centroids, "centroid"), rd=True)
    inner = (node for node in reversed(nodes) if not node.is_leaf())
    return [(classes[node.left.pre_order()], classes[node.right.pre_order()]) for node in inner]


def _decide(problem: Problem, signs: Floats, here: Ints, params: S4vmParams) -> Bools:
    """For the unlabeled rows that have come `here`, from the labels whose sign is not 0."""
    if not len(here):
        return np.zeros(0, bool)
    rows = np.r_[problem.labeled[signs != 0], problem.unlabeled[here]]
    node = replace(
        problem,
        features=problem.features[rows],
        gram=problem.gram[np.ix_(rows, rows)],
        labeled=np.arange(len(rows) - len(here)),
        targets=signs[signs != 0],
    )
    return node.on_unlabeled(hedge(node, params)) > 0


HIBUST = Refitting(svm_baseline, solve_hibust).as_method(
    name="hibust",
    summary="For many classes: a tree of S4VMs, in which the closest classes part last.",
    params=S4vmParams,
    baseline="svm",
)
