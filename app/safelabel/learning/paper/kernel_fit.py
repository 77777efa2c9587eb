"""What a solver returns: a function of the rows under a Gram matrix, and how it was reached."""

from collections.abc import Callable
from dataclasses import dataclass

from safelabel.arrays import Floats
from safelabel.learning.contract import Convergence


@dataclass(frozen=True)
class KernelFit:
    """f = Kα + b. A solver for two classes leaves out the last axis of each array."""

    alpha: Floats
    """(rows, outputs)."""
    intercept: Floats
    """(outputs,)."""
    convergence: Convergence
    corrections: Floats | None = None
    """(rows, outputs) added to f by a method that only labels the rows it was given."""

    def outputs(self, gram: Floats) -> Floats:
        outputs = gram @ self.alpha + self.intercept
        return outputs if self.corrections is None else outputs + self.corrections


Learner = Callable[[Floats, Floats], KernelFit]
"""A supervised method: takes the Gram matrix of labeled rows, and their targets."""
