"""What it takes to join the mix: held-out scores, and a fit under row weights.

Shapes: l labels on p distinct points, m other rows, c outputs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from safelabel.arrays import Floats
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.method import Size
from safelabel.threads import Report


class Term(Protocol):
    """A fitted candidate as it is stored."""

    def __call__(self, rows: ScaledRows) -> Floats:
        """(m, c) scores."""

    def leverage(self, rows: ScaledRows) -> Floats | None:
        """(m, l) the factor on each label's code in those scores, if they are linear in them."""

    @property
    def untraced(self) -> str | None:
        """A name for whatever in the scores the leverage leaves out."""


class Refit(NamedTuple):
    """A candidate fitted to all labels, under some weights."""

    squares: Floats
    """(l,) the labels' squared residuals."""
    penalty: float
    """The rest of its objective."""
    term: Callable[[], Term] | None
    """Makes what is stored. None for a candidate that is stored already."""
    pseudo_mu: Floats | None = None
    """The weights that it gave its unlabeled rows."""


class Candidate(Protocol):
    @property
    def name(self) -> str:
        """As a version's `params` show it."""

    @property
    def held_out(self) -> Floats:
        """(p, c) scores from fits that saw no label of the point's group."""

    def refit(self, weights: Floats) -> Refit:
        """Under (l,) weights, whose mean is about 1."""


class Teacher(Candidate, Protocol):
    """A candidate that can give unlabeled rows their first pseudo-labels."""

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        """(folds, m, c) scores for other rows, from fits that saw no label of the fold."""


@dataclass(frozen=True)
class CandidateKind:
    """An entry in the list that the baseline is mixed from."""

    suits: Callable[[Labeled], bool]
    fit: Callable[[Labeled, int, Report], Teacher]
    """Takes the labels, a seed and a report."""
    parts: Mapping[str, type]
    """The frozen dataclasses that its term is stored as, by their tags."""
    memory: Callable[[Size], int] = lambda _: 0
    """Its peak bytes, beyond a copy of the labeled rows."""
    follows: bool = False
    """Whether it is a costlier relative of the one before, and tried only if that earns a share."""
