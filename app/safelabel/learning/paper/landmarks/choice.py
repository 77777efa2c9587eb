"""The final fit on landmarks, as a model."""

from dataclasses import dataclass

from safelabel.arrays import Floats
from safelabel.learning.paper.choice import Choice
from safelabel.learning.paper.influence import LandmarkInfluence
from safelabel.learning.paper.kernels import Expansion
from safelabel.learning.paper.landmarks.products import sum_over_rows, weighted_gram
from safelabel.learning.paper.landmarks.space import LandmarkSpace
from safelabel.learning.paper.landmarks.system import LandmarkSystem
from safelabel.learning.paper.least_squares import fit_rls
from safelabel.learning.paper.params import MAX_ROWS, TWIN_RIDGE
from safelabel.learning.paper.reweighting import Solution


@dataclass(frozen=True)
class LandmarkChoice(Choice):
    space: LandmarkSpace

    @property
    def system(self) -> LandmarkSystem:
        return LandmarkSystem(self.space, self.setting.gamma_a, self.setting.gamma_i)

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            f"With more than {MAX_ROWS:,} rows, this method is approximated on "
            f"{len(self.space.landmarks):,} landmarks.",
        )

    def express(self, solution: Solution) -> tuple[Expansion, LandmarkInfluence]:
        """The last solve is done again in full, for each label apart."""
        twin, space = self.twin, self.space
        inverse = self.system.inverse(weighted_gram(space.basis, solution.pull))
        to_alpha = space.to_alpha @ inverse(self._pulls_of_labels(solution.pull).T)
        function = Expansion(twin.function.kernel, space.landmarks, to_alpha @ twin.targets)
        return function, LandmarkInfluence(twin.targets, to_alpha)

    def _pulls_of_labels(self, pull: Floats) -> Floats:
        """(l, r) what each label adds to UᵀRt for each unit of its target."""
        twin, basis, labeled = self.twin, self.space.basis, self.twin.training.labeled
        kernel, support = twin.function.kernel, twin.function.support
        tether = pull.copy()
        tether[labeled] = 0

        def toward_labels(rows: slice) -> Floats:
            return (kernel(support, twin.features[rows]) * tether[rows]) @ basis[rows]

        # A label acts on its own row, and through g on the target of every unlabeled row.
        pulls: Floats = pull[labeled, None] * basis[labeled]
        if tether.any():
            toward = sum_over_rows(toward_labels, len(basis))
            pulls += fit_rls(kernel(support, support), toward, TWIN_RIDGE).alpha
        return pulls
