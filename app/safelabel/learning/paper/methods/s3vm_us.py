"""Li and Zhou's S3VM-us: overrule the SVM with the TSVM only where clustering backs that."""

from functools import partial

import numpy as np
from pydantic import Field
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from safelabel.arrays import Floats
from safelabel.learning.paper.kernel_fit import KernelFit
from safelabel.learning.paper.margin import signs_of
from safelabel.learning.paper.methods import svm, tsvm
from safelabel.learning.paper.problem import Problem
from safelabel.learning.paper.refitting import Refitting


class S3vmUsParams(tsvm.TsvmParams):
    epsilon: float = Field(
        0.1,
        ge=0,
        le=1,
        description="ε: how much sooner a row must join one class's labels than the other's, "
        "as a share of all merges, for the TSVM to be heard on it.",
    )


def solve(problem: Problem, params: S3vmUsParams) -> KernelFit:
    return problem.one_against_rest(partial(_select, params=params), params.c1)


def _select(problem: Problem, params: S3vmUsParams) -> KernelFit:
    supervised, transductive = problem.svm(params.c1), tsvm.anneal(problem, params.c1, params.c2)
    signs = signs_of(problem.on_unlabeled(supervised))
    disputed = signs != signs_of(problem.on_unlabeled(transductive))
    leaning = _leaning(problem)
    reliable = disputed & (np.abs(leaning) >= params.epsilon * len(problem.gram))
    if signs[reliable] @ leaning[reliable] < 0:
        signs[reliable] *= -1
    return problem.overrule(supervised, signs, transductive.convergence)


def _leaning(problem: Problem) -> Floats:
    """(u,) how many merges sooner a row meets a positive label than a negative one."""
    steps = problem.memo(_merge_steps, problem.features)[np.ix_(problem.unlabeled, problem.labeled)]
    positive = problem.targets > 0
    leaning: Floats = steps[:, ~positive].min(axis=1) - steps[:, positive].min(axis=1)
    return leaning


def _merge_steps(features: Floats) -> Floats:
    """(n, n) the step of single linkage at which two rows first share a cluster."""
    merges = linkage(features, "single")
    merges[:, 2] = np.arange(1, len(features))
    steps: Floats = squareform(cophenet(merges).astype(np.float32))
    return steps


METHOD = Refitting(svm.twin, solve).as_method(
    name="s3vm-us",
    summary="The SVM, overruled by the TSVM only on rows where clustering supports that.",
    params=S3vmUsParams,
    twin="svm",
)
