"""The kernels that compete, and how much each is believed before any label is seen."""

from dataclasses import replace

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.kernels.families import Diffusions, Gaussians, Powers
from safelabel.learning.auto.candidates.kernels.kernel import Kernel
from safelabel.learning.auto.geometry.graph import Graph
from safelabel.learning.auto.geometry.views import View, principal_views, relevance_view
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import Report, in_turn


def from_labels(labeled: Labeled, blocks: Ints) -> list[Kernel]:
    """Their priors sum to one. The first is the Gaussian that graph kernels are added to."""
    widths = [*recipe.WIDTHS, *[recipe.NARROW_WIDTH] * (len(labeled.points) >= recipe.NARROW_FROM)]
    plain = _each_width("gaussian", Gaussians(labeled.points, View(), widths))
    if len(np.unique(blocks)) == 1 or len(labeled.holdout.sizes) < recipe.FEWEST_TO_WEIGHT_COLUMNS:
        return _sharing(1, plain)
    weighted = _on_relevant_columns(labeled, blocks)
    return _sharing(recipe.PLAIN_PRIOR, plain) + _sharing(1 - recipe.PLAIN_PRIOR, weighted)


def from_all_rows(
    labeled: Labeled,
    sample: Floats,
    graph: Graph,
    gaussian: Kernel,
    seed: int,
    memo: Memo,
    report: Report,
) -> list[Kernel]:
    """Kernels shaped by a shuffled sample of all rows and its graph. Their priors sum to one."""
    points = labeled.points
    strong_axes, stretched_axes = memo(principal_views, sample, seed)
    principal = Gaussians(points, strong_axes, recipe.PRINCIPAL_WIDTHS)
    powers = Powers(points, sample[-recipe.POWER_SAMPLE :].copy(), recipe.POWER_WIDTH)
    raised = [
        Kernel(f"gaussian spectrum to the power {exponent}", ((powers, member),))
        for member, exponent in enumerate(recipe.POWERS)
    ]
    principal_graph = memo(Graph.build, sample, stretched_axes, recipe.PRINCIPAL_NEIGHBOURS)
    diffused = []
    for (name, each), part in in_turn(
        [("graph", graph), ("graph on principal axes", principal_graph)], report
    ):
        heat = Diffusions(points, each, recipe.DIFFUSION_TIMES, memo, part)
        for member, time in enumerate(heat.times):
            alone = Kernel(f"{name}, time {time}", ((heat, member),))
            added = Kernel(f"{alone.name}, plus gaussian", (*alone.parts, *gaussian.parts))
            diffused += [alone, added]
    kinds = (_each_width("gaussian on principal axes", principal), raised, diffused)
    return [kernel for kind in kinds for kernel in _sharing(1 / len(kinds), kind)]


def _on_relevant_columns(labeled: Labeled, blocks: Ints) -> list[Kernel]:
    points, (_, targets) = labeled.points, labeled.regression()

    def shaped_by(seen: Bools) -> list[Kernel]:
        view = relevance_view(points[seen], targets[seen], blocks)
        family = Gaussians(points, view, recipe.RELEVANCE_WIDTHS)
        return _each_width("gaussian on relevant columns", family)

    few = len(points) <= recipe.EXHAUSTIVE
    folds = labeled.point_holdout.folds(recipe.FOLDS if few else recipe.RELEVANCE_FOLDS_OF_MANY)
    blinded = [(fold, shaped_by(~fold.hidden)) for fold in folds]
    return [
        replace(kernel, blinded=tuple((fold, kernels[member]) for fold, kernels in blinded))
        for member, kernel in enumerate(shaped_by(np.ones(len(points), bool)))
    ]


def _each_width(name: str, family: Gaussians) -> list[Kernel]:
    return [
        Kernel(f"{name}, width {width:g}", ((family, member),))
        for member, width in enumerate(family.widths)
    ]


def _sharing(prior: float, kernels: list[Kernel]) -> list[Kernel]:
    return [replace(kernel, prior=prior / len(kernels)) for kernel in kernels]
