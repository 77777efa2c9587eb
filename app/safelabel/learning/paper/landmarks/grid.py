"""The settings that are tried on landmarks.

The paper's grids suit a few thousand rows. The tether and the graph are sums over all rows, so here
λ and γ_I are set by what those sums weigh against the labels'.
"""

from itertools import product

import numpy as np
from scipy.sparse import csr_matrix

from safelabel.learning.paper.params import MAX_COST, GraphParams, given_or
from safelabel.learning.paper.twin import Twin

_RIDGES = (1e-3, 0.05, 1.0)
_GRAPH_SHARES = (0.0, 0.3, 3.0, 30.0)
"""At 1, the twin's own roughness costs as much as missing every label by 1."""
_TETHER_SHARES = (0.01, 0.3, 3.0, 30.0)
"""At 1, all unlabeled rows together pull as hard as all labels."""


def gammas(twin: Twin, params: GraphParams, laplacian: csr_matrix) -> list[tuple[float, float]]:
    """Pairs of γ_A and γ_I."""
    outputs = twin.function(twin.features)
    roughness = float(np.vdot(outputs, laplacian @ outputs))
    # Where all of a row's neighbours are its copies, the graph has nothing to say.
    unit = len(twin.targets) / roughness if roughness > 1e-12 * np.vdot(outputs, outputs) else 0
    smoothing = given_or(params.gamma_i, _scaled(_GRAPH_SHARES, unit))
    return list(product(given_or(params.gamma_a, _RIDGES), smoothing))


def lambdas(twin: Twin, given: float | None) -> tuple[float, ...]:
    unit = len(twin.targets) / len(twin.training.unlabeled)
    return given_or(given, _scaled(_TETHER_SHARES, unit))


def _scaled(shares: tuple[float, ...], unit: float) -> tuple[float, ...]:
    """Round values, which a user can give back as parameters."""
    return tuple(sorted({min(float(f"{share * unit:.2g}"), MAX_COST) for share in shares}))
