"""The baseline: the candidates that the labeled rows allow, mixed and fitted under weights."""

from dataclasses import dataclass
from typing import Any, Self

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates import CANDIDATES
from safelabel.learning.auto.candidates.candidate import Refit, Teacher
from safelabel.learning.auto.candidates.kernel_average import KernelAverage
from safelabel.learning.auto.candidates.text import TextKernel
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.auto.mixing import Mix, MixFit, fit_mix, readable
from safelabel.learning.auto.model import Baseline
from safelabel.learning.auto.preparation import from_labeled_rows
from safelabel.learning.method import TrainingSet
from safelabel.learning.novelty import Novelty, draw_background
from safelabel.learning.scaling import Scaling
from safelabel.learning.tasks.task import LabelAudit
from safelabel.threads import Report, in_turn, part_of


@dataclass(frozen=True, eq=False)
class BaselineFit:
    """Once fitted, it is a candidate in its turn, which no later weights can change."""

    labeled: Labeled
    candidates: list[Teacher]
    mix: Mix
    audit: LabelAudit
    fitted: MixFit
    model: Baseline
    held_out_probabilities: Floats
    """(l, c)."""

    name = "twin"  # As the API's `params` call it.

    @classmethod
    def fit(
        cls, training: TrainingSet, scaling: Scaling, epsilon: float, seed: int, report: Report
    ) -> Self:
        scales, labeled = from_labeled_rows(training, scaling, seed)
        kinds = in_turn(
            [kind for kind in CANDIDATES if kind.suits(labeled)], part_of(report, 0, 0.8)
        )
        candidates: list[Teacher] = []
        for kind, part in kinds:
            if not kind.follows or candidates[-1] in _mix(candidates, labeled).shares:
                candidates.append(kind.fit(labeled, seed, part))
        mix = _mix(candidates, labeled)
        audit = labeled.audit(mix.held_out, training.supervision)
        fitted = fit_mix(mix, labeled, audit, epsilon, part_of(report, 0.8, 1))
        calibration, held_out = labeled.calibrate(mix.held_out, training.supervision, fitted.mu)
        model = Baseline(scales, fitted.mixture(*candidates), calibration)
        return cls(labeled, candidates, mix, audit, fitted, model, held_out)

    @property
    def held_out(self) -> Floats:
        return self.mix.held_out

    @property
    def text(self) -> TextKernel | None:
        return next((each for each in self.candidates if isinstance(each, TextKernel)), None)

    @property
    def kernels(self) -> KernelAverage | None:
        return next((each for each in self.candidates if isinstance(each, KernelAverage)), None)

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        return self.mix.without_each_fold(dict.fromkeys(self.candidates, rows))

    def refit(self, weights: Floats) -> Refit:
        return Refit(self.fitted.squares, 0.0, None)

    def fit_novelty(self, training: TrainingSet, seed: int) -> tuple[Novelty, Floats]:
        """By the baseline, since pseudo-labels make rows of any class look like known ones."""
        labeled, text, background = self.labeled, self.text, None
        if len(rows := draw_background(training.unlabeled, bool(text), seed)):
            background = self.model.scales.rows(training.features[rows].baseline())
        return Novelty.fit(
            labeled.rows[labeled.copy_of],
            labeled.task.strata(labeled.labels),
            labeled.holdout,
            background,
            text.by_name() if text else None,
            self.held_out[labeled.copy_of].max(axis=1) if text else 0.0,
        )

    def choices(self) -> dict[str, Any]:
        """For a version's `params`, in the API's words."""
        candidates = self.mix.by_name()
        kernels = readable(self.kernels.by_name() if self.kernels else {})
        words = {"table": "table", "embedding": "meaning", "ngrams": "spelling"}
        text = self.text.by_name() if self.text else {}
        return {
            "lambda": None,
            "candidates": candidates,
            "twin_candidates": candidates,
            "kernels": kernels,
            "twin_kernels": kernels,
            "text": readable({words[block]: share for block, share in text.items()}) or None,
        }


def _mix(candidates: list[Teacher], labeled: Labeled) -> Mix:
    is_favoured = labeled.rows.has_text or len(labeled.points) < recipe.KERNELS_FAVOURED_BELOW
    return Mix.of(candidates, labeled, recipe.KERNEL_FAVOUR * is_favoured, recipe.SURE_SHARE)
