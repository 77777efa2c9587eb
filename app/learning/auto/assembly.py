"""From fitted coefficients to one function that can be stored."""

from collections import defaultdict

import numpy as np

from app.learning.auto.function import Function, GaussianSum, NodeAverage
from app.learning.auto.kernels import Family
from app.learning.auto.reweighting import Solution
from app.learning.contract import Floats


def assemble(solutions: list[Solution], share_bias: Floats) -> Function:
    """The solutions' outputs side by side, so that a kernel they share is evaluated once."""
    n_classes = len(share_bias)
    intercept = -np.tile(share_bias, len(solutions))
    alphas: dict[Family, dict[int, Floats]] = defaultdict(dict)
    for position, solution in enumerate(solutions):
        outputs = slice(position * n_classes, (position + 1) * n_classes)
        for candidate, (basis, beta) in solution.fits.items():
            alpha, constant = basis.expansion(beta)
            intercept[outputs] += constant
            for (family, member), scale in zip(candidate.parts, basis.scales, strict=True):
                total = alphas[family].setdefault(member, np.zeros((len(alpha), len(intercept))))
                total[:, outputs] += scale * alpha
    terms = [family.term(members) for family, members in alphas.items()]
    return Function(
        intercept,
        gaussians=tuple(term for term in terms if isinstance(term, GaussianSum)),
        averages=tuple(term for term in terms if isinstance(term, NodeAverage)),
    )
