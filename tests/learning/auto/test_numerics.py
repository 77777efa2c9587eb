"""Each closed form against a slow, plain solution."""

from dataclasses import replace
from types import SimpleNamespace

import cvxpy
import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from safelabel.learning.auto.candidates.kernel_average import KernelAverage, Shortlist
from safelabel.learning.auto.candidates.kernel_families import Gaussians, Powers
from safelabel.learning.auto.candidates.kernel_ridge import Basis, kernels_from_labels
from safelabel.learning.auto.graph import Graph, ScaledRows, View
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.mixing import Mix, fit_mix
from safelabel.learning.auto.recipe import POWERS, RIDGES
from safelabel.learning.auto.tether import tether
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.reweighting import smoothed_l1
from safelabel.learning.numerics.ridge import RidgePath
from safelabel.learning.supervision import Supervision
from safelabel.learning.tasks.classification import Classification

ALL = np.ones(9, dtype=bool)


def ridge(features, weights, targets, rho, without=()):
    kept = np.delete(np.arange(len(features)), list(without))
    weighted = features[kept].T * weights[kept]
    normal = weighted @ features[kept] + rho * np.eye(features.shape[1])
    return np.linalg.solve(normal, weighted @ targets[kept])


def centred(gram):
    centring = np.eye(len(gram)) - 1 / len(gram)
    return centring @ gram @ centring


def test_leaving_out_one_point_or_two_matches_refitting():
    rng = np.random.default_rng(0)
    features, weights, targets = rng.normal(size=(9, 5)), rng.uniform(1, 3, 9), rng.random((9, 3))

    def error(j, rho, *also):
        return targets[j] - features[j] @ ridge(features, weights, targets, rho, (j, *also))

    path = RidgePath.fit(features, weights, targets, RIDGES)

    singles = [[error(j, rho) for j in range(9)] for rho in RIDGES]
    pairs = [
        [sum((error(j, rho, i) ** 2).sum() for j in range(9) if j != i) for i in range(9)]
        for rho in RIDGES
    ]
    np.testing.assert_allclose(path.held_out_errors([], ALL), singles, atol=1e-9)
    np.testing.assert_allclose(path.losses_without_each(np.ones(9)), pairs, rtol=1e-8)


def test_leaving_out_a_group_matches_refitting():
    rng = np.random.default_rng(0)
    features, weights, targets = rng.normal(size=(9, 5)), rng.uniform(1, 3, 9), rng.random((9, 3))
    groups = np.array([0, 1, 0, 2, 3, 3, 0, 4, 3])

    errors = RidgePath.fit(features, weights, targets, RIDGES).held_out_errors(
        Holdout(groups).blocks, ALL
    )

    for rho, at_rho in zip(RIDGES, errors, strict=True):
        for j, group in enumerate(groups):
            beta = ridge(features, weights, targets, rho, np.flatnonzero(groups == group))
            np.testing.assert_allclose(at_rho[j], targets[j] - features[j] @ beta, atol=1e-9)


@pytest.mark.parametrize("n_features", [3, 40])
def test_hiding_later_rows_matches_refitting(n_features):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(32, n_features)), rng.uniform(1, 3, 32)
    targets, holdout = rng.random((32, 3)), Holdout.of(features, times=np.arange(32.0))

    errors = RidgePath.fit(features, weights, targets, RIDGES).held_out_errors(
        holdout.blocks, holdout.scored
    )

    for rho, at_rho in zip(RIDGES, errors, strict=True):
        for start, stop in [(4, 8), (8, 16), (16, 24), (24, 32)]:
            beta = ridge(features, weights, targets, rho, range(start, 32))
            expected = (targets - features @ beta)[start:stop]
            np.testing.assert_allclose(at_rho[start - 4 : stop - 4], expected, atol=1e-7)


def test_features_reproduce_the_centred_kernel():
    points = np.random.default_rng(0).normal(size=(30, 3))
    squared = cdist(points, points, "sqeuclidean")
    gram = centred(np.exp(-squared / (2 * 0.5**2 * squared.mean())))

    features = Basis.of((Gaussians(points, View(), [0.5]), 0), 30).features

    np.testing.assert_allclose(features @ features.T, gram / gram.diagonal().mean() + 1, atol=1e-5)


@pytest.mark.parametrize("member", [0, 1])
def test_powers_raise_the_spectrum(member):
    sample = np.random.default_rng(0).normal(size=(40, 3))
    squared = cdist(sample, sample, "sqeuclidean")
    gram = centred(np.exp(-squared / (2 * squared.mean())))
    expected = np.linalg.matrix_power(gram, POWERS[member])[:10, :10]

    raised = Powers(sample[:10], sample, width=1).gram(member, 10)

    np.testing.assert_allclose(centred(raised), centred(expected), atol=1e-8)


def test_diffusion_matches_the_matrix_exponential_and_no_edge_is_negative():
    rows = np.random.default_rng(0).normal(size=(80, 6))
    graph = Graph.build(rows / np.linalg.norm(rows, axis=1, keepdims=True), View(), 5)
    edges = graph.edges.toarray()
    scale = np.diag(edges.sum(axis=1) ** -0.5)
    laplacian = np.eye(80) - scale @ edges @ scale

    each_node = sparse.eye_array(80).tocsr()
    heat = graph.heat_between(each_node, each_node, [12, 192])

    assert edges.min() >= 0
    for time, computed in zip([12, 192], heat, strict=True):
        expected = scale @ expm(-time * laplacian) @ scale
        np.testing.assert_allclose(computed, expected, atol=2e-4)
        np.testing.assert_allclose(graph.diffuse(np.eye(80), time), expected, atol=2e-4)


@pytest.mark.parametrize(("slack", "epsilon"), [(0.1, 1.0), (0.7, 1.0), (0.01, 0.001)])
def test_the_tether_minimises_its_objective(slack, epsilon):
    free, baseline = np.random.default_rng(0).normal(size=(2, 1, 3))
    lambda_ = epsilon * (1 / slack - 1)

    def objective(f):
        return ((f - free) ** 2).sum() + lambda_ * smoothed_l1(
            np.linalg.norm(f - baseline), epsilon
        )

    expected = minimize(objective, free[0]).x
    np.testing.assert_allclose(tether(free, baseline, slack, epsilon)[0], expected, atol=1e-4)
    np.testing.assert_array_equal(tether(free, baseline, 0.0, epsilon), baseline)


def test_the_final_fit_is_the_optimum_of_its_weighted_objective():
    rng = np.random.default_rng(0)
    labels = np.arange(24) % 3
    rows = rng.normal(size=(24, 3)) + np.eye(3)[labels]
    labeled = Labeled.merge(
        ScaledRows.of(rows),
        Supervision(np.arange(24), labels),
        Classification.numbered(labels),
        rng,
    )
    candidate = kernels_from_labels(labeled)[0]

    average = KernelAverage.fit("kernels", Shortlist.of([candidate], labeled), labeled)
    average = replace(average, shares={candidate: np.eye(len(RIDGES))[4]})

    audit = SimpleNamespace(labels=labeled.labels, risk=rng.uniform(0, 0.9, 24))

    solution = fit_mix(Mix({average: 1.0}, {average: 1.0}, None), labeled, audit, 0.5)

    mu = 1 / (4 * audit.risk / (1 - audit.risk) + 0.5)
    rho = RIDGES[4] * mu.mean()
    features = Basis.of(candidate.member, 24).features[labeled.copy_of]
    beta = cvxpy.Variable((features.shape[1], 3))
    loss = mu @ cvxpy.sum(cvxpy.square(features @ beta - labeled.codes), axis=1)
    optimum = cvxpy.Problem(cvxpy.Minimize(loss + rho * cvxpy.sum_squares(beta))).solve()
    np.testing.assert_allclose(solution.mu, mu)
    assert solution.objective == pytest.approx(optimum, rel=1e-3)
