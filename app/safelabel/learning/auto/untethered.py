"""The fit that uses the unlabeled rows, before it is tied to the twin."""

import numpy as np

from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidate import Candidate, Teacher
from safelabel.learning.auto.candidates.kernels import choices
from safelabel.learning.auto.candidates.kernels.average import KernelAverage
from safelabel.learning.auto.candidates.student import Student
from safelabel.learning.auto.geometry.graph import Graph
from safelabel.learning.auto.geometry.neighbourhood import Rows
from safelabel.learning.auto.geometry.views import View
from safelabel.learning.auto.mixing import Mix
from safelabel.learning.auto.model import Mixture
from safelabel.learning.auto.preparation import AllRows, Unlabeled
from safelabel.learning.auto.reweighting import Solution
from safelabel.learning.auto.tether import Islands
from safelabel.learning.auto.twin import TwinFit
from safelabel.learning.contract import Progress, TrainingSet, stage
from safelabel.learning.numerics.threads import Report, part_of


class UntetheredFit:
    def __init__(
        self,
        training: TrainingSet,
        twin: TwinFit,
        all_rows: AllRows,
        epsilon: float,
        seed: int,
        progress: Progress,
    ) -> None:
        labeled = twin.labeled
        self.unlabeled = unlabeled = Unlabeled.draw(training, twin.model.scales, labeled, seed)
        rows_of: dict[Teacher, Rows] = {twin: unlabeled.distinct}

        # Kernels on the scales, axes and graphs of all rows. Text alone gains nothing from them,
        # unless it has more labels than the text candidate can hold.
        self.shaped, self.islands = None, Islands.none(labeled)
        if twin.kernels or len(labeled.points) > recipe.EXACT_POINTS:
            shaping = stage(progress, "shaping kernels", 0.25, 0.55)
            self.shaped, self.islands = _shape_kernels(training, all_rows, seed, shaping)
            rescaled = all_rows.scales.rows(training.features[unlabeled.firsts], memo=training.memo)
            rows_of = {self.shaped: rescaled, **rows_of}

        # They and the twin teach a student, which gives every unlabeled row a target and a weight.
        teaching = stage(progress, "weighting unlabeled rows", 0.55, 0.7)
        teachers = Mix.of(list(rows_of), labeled, recipe.SHAPED_FAVOUR)
        taught = [
            teachers.factors[each] * each.without_each_fold(rows)
            for each, rows in rows_of.items()
            if each in teachers.factors
        ]
        self.student = Student(
            labeled, unlabeled, np.sum(taught, axis=0), twin.text, epsilon, teaching
        )

        # The student keeps a share, so that the weights of the unlabeled rows always act.
        favour = recipe.STUDENT_FAVOUR_ON_TEXT if twin.text else recipe.STUDENT_FAVOUR
        self.mix = Mix.of([self.student, *teachers.shares], labeled, favour, recipe.SURE_SHARE)

    def part(self, candidate: Candidate | None, solution: Solution) -> Mixture:
        if candidate not in solution.terms:
            return Mixture((), ())
        return Mixture((solution.terms[candidate],), (self.mix.factors[candidate],))


def _shape_kernels(
    training: TrainingSet, all_rows: AllRows, seed: int, report: Report
) -> tuple[KernelAverage, Islands]:
    labeled, memo = all_rows.labeled, training.memo
    sample = all_rows.scales.rows(training.features[all_rows.sample]).features
    graph = memo(Graph.build, sample, View(), recipe.NEIGHBOURS)
    plain = choices.from_labels(labeled, training.blocks)
    shaped = choices.from_all_rows(
        labeled, sample, graph, plain[0], seed, memo, part_of(report, 0.05, 0.5)
    )
    # Many labels give the twin much the same scales as all rows would.
    kernels = shaped if len(labeled.points) > recipe.EXHAUSTIVE else plain + shaped
    is_large = len(training.features) > recipe.DOUBLE_PRECISION_ROWS
    average = KernelAverage(
        "kernels on all rows", kernels, labeled, part_of(report, 0.5, 1), is_large
    )
    return average, Islands.find(graph, labeled)
