"""How a fit follows from its labels. With its weights fixed, it is linear in them."""

from dataclasses import dataclass

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.paper.coding import class_scores
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.manifold import graph_laplacian


@dataclass(frozen=True)
class GraphSystem:
    """What α = (RK + γ_A I + γ_I LK)⁻¹ Rt was solved with."""

    pull: Floats
    """The diagonal of R."""
    gamma_a: float
    gamma_i: float
    neighbors: int
    labeled: Ints


@dataclass(frozen=True)
class LinearInfluence:
    targets: Floats
    ridge: float
    graph: GraphSystem | None = None

    def influence(self, function: Expansion, features: Floats) -> Floats:
        """(m, l, c). The systems are solved again here, since storing their inverses costs n²."""
        kernel, support = function.kernel, function.support
        similarity = kernel(support, features)
        if self.graph is None:
            leverage = self._through_twin(kernel(support, support), similarity)
        else:
            gram, labeled = kernel(support, support), self.graph.labeled
            smoothing = self.graph.gamma_i * (graph_laplacian(support, self.graph.neighbors) @ gram)
            pull = self.graph.pull[:, None]
            system = pull * gram + smoothing + self.graph.gamma_a * np.eye(len(gram))
            of_targets = pull * np.linalg.solve(system.T, similarity)
            # A label acts on its own row, and through g on the target of every unlabeled row.
            direct = of_targets[labeled]
            of_targets[labeled] = 0
            twin_gram = gram[np.ix_(labeled, labeled)]
            leverage = direct + self._through_twin(twin_gram, gram[labeled] @ of_targets)
        return class_scores(leverage.T[:, :, None] * self.targets)

    def _through_twin(self, gram: Floats, similarity: Floats) -> Floats:
        return np.linalg.solve(gram + self.ridge * np.eye(len(gram)), similarity)


@dataclass(frozen=True)
class LandmarkInfluence:
    """It is worked out in training, since of all the rows the model keeps only the landmarks."""

    targets: Floats
    to_alpha: Floats
    """(landmarks, l), such that α = to_alpha · targets."""

    def influence(self, function: Expansion, features: Floats) -> Floats:
        """(m, l, c)."""
        leverage = function.kernel(features, function.support) @ self.to_alpha
        return class_scores(leverage[:, :, None] * self.targets)


Influence = LinearInfluence | LandmarkInfluence
