"""Li, Wang and Zhou's LEAD: believe several graphs only where together they give a wide margin."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import cg
from sklearn.metrics import pairwise_distances

from safelabel.arrays import Floats
from safelabel.learning.paper.kernel_fit import KernelFit
from safelabel.learning.paper.manifold import laplacian_of_nearest, ranked
from safelabel.learning.paper.margin import signs_of
from safelabel.learning.paper.methods import svm, tsvm
from safelabel.learning.paper.problem import Problem
from safelabel.learning.paper.refitting import Refitting

_METRICS = ("euclidean", "cosine", "manhattan")
_NEIGHBORS = (3, 5, 7)
_MARGIN = 0.999  # The solver puts a row on the margin only to within its tolerance.


class LeadParams(svm.SvmParams):
    judge_c1: float = Field(
        1, ge=1e-9, le=1e6, description="C₁ of the linear TSVM that judges the graphs."
    )
    judge_c2: float = Field(0.01, ge=1e-9, le=1e6, description="C₂ of that TSVM.")


def solve(problem: Problem, params: LeadParams) -> KernelFit:
    return problem.one_against_rest(partial(_judge_graphs, params=params), params.c1)


def _judge_graphs(problem: Problem, params: LeadParams) -> KernelFit:
    graphs = problem.memo(_laplacians, problem.features)
    opinions = np.column_stack([harmonic(graph, problem) for graph in graphs])
    stacked = replace(problem, features=opinions, gram=opinions @ opinions.T)
    judge = tsvm.anneal(stacked, params.judge_c1, params.judge_c2)
    verdict = stacked.on_unlabeled(judge)
    supervised = problem.svm(params.c1)
    outputs = np.where(np.abs(verdict) >= _MARGIN, verdict, problem.on_unlabeled(supervised))
    return problem.overrule(supervised, signs_of(outputs), judge.convergence)


def _laplacians(features: Floats) -> tuple[csr_matrix, ...]:
    rankings = (ranked(pairwise_distances(features, metric=metric)) for metric in _METRICS)
    return tuple(laplacian_of_nearest(rows[:, :count]) for rows in rankings for count in _NEIGHBORS)


def harmonic(laplacian: csr_matrix, problem: Problem) -> Floats:
    """(n,) the labels, and on each other row the mean of its neighbours."""
    rows = laplacian[problem.unlabeled]
    # Starting from zero leaves at zero every part of the graph that holds no label.
    values, _ = cg(
        rows[:, problem.unlabeled], -rows[:, problem.labeled] @ problem.targets, rtol=1e-8
    )
    return problem.per_row(problem.targets, values)


METHOD = Refitting(svm.twin, solve).as_method(
    name="lead",
    summary="The SVM, overruled where labels spread over several graphs give a wide margin.",
    params=LeadParams,
    twin="svm",
)
