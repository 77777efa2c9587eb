"""What pairs teach on top of a model, and whether to believe it.

Each fold hides some labels, every pair that touches their rows, and a share of the other pairs.
What is hidden then chooses the kernel, and how far the model follows the pairs.

Shapes: m rows that have a label or a pair, l labels, p pairs, c classes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Blocks, Features
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import BlockKernel
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, Scales
from safelabel.learning.auto.weak.jury import Jury
from safelabel.learning.auto.weak.model import rows_of
from safelabel.learning.auto.weak.pair_fit import (
    KernelMap,
    PairProblem,
    PairTerm,
    label_evidence,
)
from safelabel.learning.auto.weak.pair_noise import PairNoise, with_messages
from safelabel.learning.auto.weak.student import KernelSetting
from safelabel.learning.centres import Centres
from safelabel.learning.method import PairScores, TrainingSet
from safelabel.learning.numerics.reweighting import l1_weight
from safelabel.learning.supervision import Pairs
from safelabel.learning.tasks.calibration import as_residuals
from safelabel.threads import Report, in_threads, no_report, part_of, slices

_SHARES = (0.0, 0.35, 0.7, 1.0)
_MOST_JUDGES, _NOISE_ROUNDS = 5_000, 3


class _HeldOut(NamedTuple):
    labels: Floats
    """(l, c) scores."""
    ends: Floats
    """(p, 2, c) the same for each pair's rows."""

    def toward(self, other: Self, share: float) -> Self:
        return type(self)(*(a + share * (b - a) for a, b in zip(self, other, strict=True)))


@dataclass(frozen=True)
class PairLesson:
    term: PairTerm | None
    """None if the pairs are set aside."""
    held_out: Floats
    """(l, c)."""
    scores: PairScores
    rows: Ints
    """The unlabeled ones of which the pairs say something, ascending."""
    beliefs: Floats
    """For those rows, log probabilities from their features and their own pairs."""


@dataclass(frozen=True)
class PairTeaching:
    training: TrainingSet
    scales: Scales
    jury: Jury
    label_weights: Floats
    """(l,) μ, with a mean of 1."""
    rows: Ints
    pairs: Pairs
    """Among those rows."""
    base: Floats
    """(m, c) the scores without pairs."""
    seed: int

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        scales: Scales,
        jury: Jury,
        label_weights: Floats,
        score: Callable[[Features], Floats],
        held_out: Floats,
        seed: int,
    ) -> Self:
        """`score` and the labels' `held_out` scores are those of the model without pairs."""
        pairs = training.supervision.pairs
        assert pairs
        rows = np.union1d(pairs.ends, training.labeled)
        parts = slices(len(rows), ROWS_AT_ONCE)
        base = np.concatenate(in_threads(lambda part: score(training.features[rows[part]]), parts))
        base[rows.searchsorted(training.labeled)] = held_out
        base -= base.mean(axis=1, keepdims=True)
        return cls(training, scales, jury, label_weights, rows, pairs.among(rows), base, seed)

    def lesson(self, epsilon: float, report: Report, may_teach: bool = True) -> PairLesson:
        taught, share = self._untaught, 0.0
        if may_teach:
            basis, deviation = self._sample._choose(part_of(report, 0, 0.5))
            problem = self._problem(basis, deviation)
            bold = self._held_out(problem, part_of(report, 0.5, 0.9))
            taught = self._untaught.toward(bold, share := self._share(bold))

        noise, risk, beliefs = self._weigh(taught.ends)
        is_told = np.full(len(self.rows), share > 0 or noise.related > recipe.PAIRS_DOUBTED)
        is_told[self._labeled] = False
        told = self.rows[is_told], beliefs[is_told]
        if not share:
            return PairLesson(None, taught.labels, PairScores(0 * risk, risk), *told)

        weights = l1_weight(as_residuals(risk), epsilon)
        factor, coefficients = replace(problem, pair_weights=weights * epsilon).solve()
        correction = basis.times(noise.slope * share * coefficients)
        term = PairTerm(noise.slope * (1 + share * (factor - 1)), correction)
        return PairLesson(term, noise.slope * taught.labels, PairScores(weights, risk), *told)

    def _weigh(self, ends: Floats) -> tuple[PairNoise, Floats, Floats]:
        """Each pair against its rows' features, labels and other pairs.

        With its risk, and (m, c) beliefs. Those start from scores that have not seen the pair.
        """
        pairs, some = self.pairs, self._some
        counts = np.bincount(pairs.ends.ravel(), minlength=len(self.rows))[:, None]
        unseen = with_messages(self.base * (counts == 0), ends, pairs) / counts.clip(1)
        others = self._known[pairs.ends]
        for _ in range(_NOISE_ROUNDS):
            noise = PairNoise.fit(ends[some], pairs.same[some], others[some])
            messages = noise.messages(noise.slope * unseen + self._known, pairs)
            evidence = with_messages(0 * unseen, messages, pairs)
            others = (self._known + evidence)[pairs.ends] - messages
        risk = noise.risk(noise.slope * ends + others, pairs.same)
        return noise, risk, noise.slope * unseen + evidence

    def _choose(self, report: Report) -> tuple[KernelMap, float]:
        """The features and the prior under which hidden pairs and labels are likeliest."""
        bases = self._bases()
        options = [(basis, each) for basis in bases for each in recipe.PAIR_DEVIATIONS]
        merits = in_threads(
            lambda each: self._merit(self._held_out(self._problem(*each))), options, report
        )
        return options[int(np.argmax(merits))]

    def _share(self, bold: _HeldOut) -> float:
        merits = np.array([self._merit(self._untaught.toward(bold, each)) for each in _SHARES])
        if merits.max() - merits[0] < recipe.PAIRS_DOUBTED:
            return 0.0
        return float(softmax(merits) @ _SHARES)

    def _merit(self, held_out: _HeldOut) -> float:
        """The log likelihood of hidden pairs and labels."""
        pairs = self.pairs[self._some]
        noise = PairNoise.fit(held_out.ends[self._some], pairs.same, self._known[pairs.ends])
        (gain,) = self.jury.factors(lambda factor: factor * held_out.labels, [noise.slope])
        return noise.evidence - float(self.jury.losses(gain * held_out.labels).sum())

    def _held_out(self, problem: PairProblem, report: Report = no_report) -> _HeldOut:
        held_out = _HeldOut(*(each.copy() for each in self._untaught))
        folds = list(self.jury.holdout.folds(recipe.PAIR_FOLDS)) * bool(self.jury.weights.any())
        nobody = np.zeros(len(self._labeled), bool)
        by_label = [*folds, *[(nobody, nobody)] * (recipe.PAIR_FOLDS - len(folds))]
        for at, (scored, hidden) in enumerate(by_label):
            is_scored = self._turns % len(by_label) == at
            is_gone = self.training.supervision.goes_with(hidden, self.rows[self.pairs.ends])
            is_seen = ~(is_scored | is_gone.any(axis=1))
            found = replace(
                problem,
                label_weights=self.label_weights * ~hidden,
                pairs=self.pairs[is_seen],
                pair_weights=np.ones(is_seen.sum()),
            ).solve()
            scores = found.scores(self.base, problem.features)
            held_out.labels[scored] = scores[self._labeled[scored]]
            held_out.ends[is_scored] = scores[self.pairs.ends[is_scored]]
            report((at + 1) / len(by_label))
        return held_out

    def _problem(self, basis: KernelMap, deviation: float) -> PairProblem:
        parts = slices(len(self.rows), ROWS_AT_ONCE)
        features = np.concatenate([basis(self._scaled(self.rows[part])) for part in parts])
        labels = self._labeled, self.training.labels, self.label_weights
        return PairProblem(
            self.base, features, deviation, *labels, self.pairs, np.ones(len(self.pairs))
        )

    def _bases(self) -> list[KernelMap]:
        """Their centres are the rows at hand, and then any others."""
        rng = np.random.default_rng(self.seed)
        others = np.setdiff1d(np.arange(len(self.training.table)), self.rows)
        rows = self._scaled(
            np.r_[rng.permutation(self.rows), rng.permutation(others)][: recipe.PAIR_CENTRES]
        )
        centres = Centres.of(rows)
        has_table = not rows.has_text or bool(
            np.ptp(
                self.training.features[self.rows[: recipe.PAIR_CENTRES]].baseline().table, axis=0
            ).any()
        )
        shares = KernelSetting.of(rows, has_table, has_sources=False).shares
        distances = centres.mutual_distances(shares)
        return [
            KernelMap.features(centres, BlockKernel.of(shares, sharpness, distances), power)
            for sharpness, power in recipe.PAIR_KERNELS
        ]

    def _scaled(self, rows: Ints) -> Blocks:
        features = self.training.features[rows]
        return rows_of(features.blocks, features.baseline(), self.scales)

    @property
    def _sample(self) -> Self:
        """With no more pairs than it takes to choose a setting."""
        pairs = self.pairs[self._turns < recipe.PAIRS_TO_CHOOSE]
        kept = np.union1d(pairs.ends, self._labeled)
        return replace(self, rows=self.rows[kept], pairs=pairs.among(kept), base=self.base[kept])

    @cached_property
    def _turns(self) -> Ints:
        """(p,) in random order. Pairs of the same two rows share a turn, to be hidden together."""
        kinds = np.unique(np.sort(self.pairs.ends, axis=1), axis=0, return_inverse=True)[1]
        return np.random.default_rng(self.seed).permutation(kinds.max() + 1)[kinds]

    @cached_property
    def _some(self) -> Ints:
        return np.flatnonzero(self._turns < _MOST_JUDGES)

    @cached_property
    def _labeled(self) -> Ints:
        return self.rows.searchsorted(self.training.labeled)

    @cached_property
    def _known(self) -> Floats:
        """(m, c) what people's labels add to the log probabilities."""
        known = np.zeros_like(self.base)
        known[self._labeled] = label_evidence(
            self.training.labels, self.label_weights.clip(max=1), known.shape[1]
        )
        return known

    @cached_property
    def _untaught(self) -> _HeldOut:
        return _HeldOut(self.base[self._labeled], self.base[self.pairs.ends])
