"""What it takes to join the mix: held-out scores, and a fit under row weights.

A class's probability is taken to be a softmax of the scores, whose slope the mix finds.
"""

from typing import Protocol

from safelabel.arrays import Floats
from safelabel.learning.auto.geometry.neighbourhood import Rows


class Term(Protocol):
    """A fitted candidate as it is stored."""

    def __call__(self, rows: Rows) -> Floats:
        """(m, c) scores."""

    def pulls(self, rows: Rows) -> Floats | None:
        """(m, l) the factor on each label's code in those scores, if they are linear in them."""

    @property
    def untraced(self) -> str | None:
        """A name for whatever in the scores the pulls leave out."""


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def held_out(self) -> Floats:
        """(p, c) scores from fits that saw no label of the point's group."""

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        """Take these (l,) weights. Give the labels' squared residuals, and the fit's penalty."""

    def term(self) -> Term | None:
        """The fit under the weights that it last took. None for one that is stored already."""


class Teacher(Candidate, Protocol):
    """A candidate that can give unlabeled rows their first pseudo-labels."""

    def without_each_fold(self, rows: Rows) -> Floats:
        """(folds, m, c) scores for other rows, from fits that saw no label of the fold."""
