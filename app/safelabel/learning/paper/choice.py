"""What a search of γ_A, γ_I and λ hands to the final fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.paper.influence import Influence
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.reweighting import Solution, System
from safelabel.learning.paper.twin import Twin

SEARCH_SHARE = 0.8
"""Roughly how much of a fit's time the search takes."""


class Setting(NamedTuple):
    gamma_a: float
    gamma_i: float
    lambda_: float


@dataclass(frozen=True)
class Choice(ABC):
    twin: Twin
    setting: Setting
    held_out: Floats
    """(l, outputs) at this setting."""
    nested: Ints
    """(l,) held-out classes, with each fold left out of the choice as well."""

    @property
    @abstractmethod
    def system(self) -> System:
        """With this setting's penalty."""

    @abstractmethod
    def express(self, solution: Solution) -> tuple[Expansion, Influence]:
        """A solution of that system as a function of any row, and how the labels led to it."""

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    def costs(self) -> Floats:
        """r: 1 on labeled rows and λ on the others."""
        costs = np.full(len(self.twin.features), self.setting.lambda_)
        costs[self.twin.training.labeled] = 1
        return costs
