"""A trained model that weak sources, class names or pairs have taught."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks, Features
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.mixing import Mixture
from safelabel.learning.auto.model import AutoModel
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, Scales
from safelabel.learning.auto.weak.names import NameTerm
from safelabel.learning.auto.weak.pair_fit import KernelMap, PairTerm
from safelabel.learning.auto.weak.sources import LabelModel
from safelabel.learning.method import Explained, Prediction, RowScores, TrainingSet, WeakLabels
from safelabel.learning.novelty import Novelty
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.supervision import ABSTAINS
from safelabel.learning.tasks.task import Calibration, Task
from safelabel.threads import Report, in_threads, no_report, slices


@dataclass(frozen=True)
class FromLabels:
    """The model that there would be without weak supervision, and its part in this one."""

    model: AutoModel
    classes: Ints
    """Those that have a label, which are all that it knows."""
    gain: float
    share: float


@dataclass(frozen=True)
class Posterior:
    """How a training row's weak labels are joined with what its features say."""

    label_model: LabelModel
    feature_slope: float
    """Of the scores. It is low where the features have learned the sources' mistakes."""

    def __call__(self, scores: Floats, probabilities: Floats, answers: Ints) -> WeakLabels:
        labels = self.label_model.vote(answers, evidence := self.label_model.evidence(answers))
        logs = joined(scores, evidence, self.label_model.shares, self.feature_slope)
        # Where every source abstains, the features have nothing to repeat.
        alone = np.log(probabilities + 1e-300) + evidence
        return WeakLabels(labels, softmax(np.where((labels == ABSTAINS)[:, None], alone, logs), 1))


def joined(scores: Floats, evidence: Floats, shares: Floats, slope: float) -> Floats:
    """(m, c) log probabilities, but for a constant."""
    return np.asarray(slope * (scores - np.log(shares)) + np.log(shares) + evidence)


def aligned(own: Floats, is_known: Bools, taught: Floats) -> Floats:
    """`own` scores where they know the class. The `taught` say how likely the others are."""
    ours, theirs = (logsumexp(each, 1, is_known, keepdims=True) for each in (own, taught))
    return np.where(is_known, own - ours + theirs, taught)


@dataclass(frozen=True)
class WeakModel:
    scales: Scales
    """Those of all rows."""
    task: Task
    labels: Ints
    taught: Mixture
    """With `intercept`, log probabilities but for a constant."""
    intercept: Floats
    from_labels: FromLabels | None
    """None with labels of fewer than two classes. There is no baseline then either."""
    calibration: Calibration
    novelty: Novelty | None
    """By the rows that taught it, where there is no `from_labels` to tell."""
    posterior: Posterior | None
    pairs: PairTerm | None

    def predict(self, features: Features) -> Prediction:
        return self.score(features)[0]

    def scaled(self, table: Floats) -> Floats:
        return self.scales.scaler.apply(table)

    def pairwise_distances(self, features: Features) -> Floats:
        if self.novelty:
            return self.novelty.metric.pairs(self._rows(features))
        assert self.from_labels
        return self.from_labels.model.pairwise_distances(features)

    def score(
        self, features: Features, memo: Memo | None = None, without_own: Floats | float = 0.0
    ) -> tuple[Prediction, Floats]:
        """With the scores. `without_own` takes a training row's own target back out of them."""
        features = Features(features.blocks, features.baseline())
        rows, radii = self._rows(features), self.scales.radii(features.blocks)
        scores = np.zeros((len(rows), 1)) + self.taught(rows) + self.intercept + without_own
        baseline, novelty = None, self.novelty(rows, radii > 1) if self.novelty else None
        if own := self.from_labels:
            found = own.model.score(features, memo)
            is_known = np.isin(np.arange(scores.shape[1]), own.classes)
            theirs = aligned(own.gain * self._widened(found.model), is_known, scores)
            scores += own.share * (theirs - scores)
            baseline, novelty = self._widened(found.prediction.baseline), found.prediction.novelty
        if self.pairs:
            scores[:] = self.pairs(scores, rows)
        chances = self.scales.domain.fade(self.calibration.probabilities(scores, rows.table), radii)
        baseline = chances if baseline is None else baseline
        return Prediction(chances, baseline, radii > 1, novelty), scores

    def explain(self, features: Features) -> Explained:
        scores, codes = self.score(features)[1], self.task.codes(self.labels)
        leverage = np.zeros((len(features), len(codes)))
        leverage += self.taught.leverage(self._rows(features))
        influence = leverage[:, :, None] * codes
        untraced = ["weak supervision"] * bool(self.taught.terms) + ["pairs"] * bool(self.pairs)
        if own := self.from_labels:
            theirs = own.model.explain(features)
            influence += own.share * (own.gain * self._widened(theirs.influence) - influence)
            untraced += theirs.untraced
        influence *= self.pairs.base_factor if self.pairs else 1
        return Explained(scores, influence, tuple(untraced))

    def _rows(self, features: Features) -> ScaledRows:
        return rows_of(features.blocks, features.baseline(), self.scales)

    def _widened(self, values: Floats) -> Floats:
        assert self.from_labels
        return widened(values, self.from_labels.classes, len(self.task.classes))


def widened(values: Floats, classes: Ints, n_classes: int) -> Floats:
    """From (..., some classes) to (..., c), with 0 for the others."""
    wide = np.zeros((*values.shape[:-1], n_classes))
    wide[..., classes] = values
    return wide


def rows_of(blocks: Blocks, text: Blocks, scales: Scales) -> ScaledRows:
    """The table as all rows show it, since weak labels reach values that no label has."""
    table = scales.rows(blocks)
    return ScaledRows(table.table, table.origins, text.ngrams, text.embedding)


def score_all(
    model: WeakModel,
    training: TrainingSet,
    report: Report = no_report,
    without_own: tuple[Ints, Floats] | None = None,
    by_pairs: tuple[Ints, Floats] | None = None,
) -> RowScores:
    """`without_own` has rows that taught the model, and what undoes that in their scores.

    `by_pairs` has rows, and their log probabilities from their features and their own pairs.
    """
    count, answers = len(training.table), training.supervision.sources

    def score(part: slice) -> tuple[Prediction, WeakLabels | None]:
        rows = np.arange(*part.indices(count))
        changes = np.zeros((len(rows), len(model.task.classes)))
        if without_own:
            inside = (without_own[0] >= rows[0]) & (without_own[0] <= rows[-1])
            changes[without_own[0][inside] - rows[0]] = without_own[1][inside]
        found, scores = model.score(training.features[rows], training.memo, changes)
        if not model.posterior or answers is None:
            return found, None
        return found, model.posterior(scores, found.probabilities, answers[part])

    parts = in_threads(score, slices(count, ROWS_AT_ONCE), report)
    prediction = Prediction.stack([found for found, _ in parts])
    chances, targets, weak = prediction.probabilities, prediction.baseline.copy(), None
    trust = chances.max(axis=1)
    if weak_parts := [weak for _, weak in parts if weak]:
        weak = WeakLabels(*map(np.concatenate, zip(*weak_parts, strict=True)))
        weak.labels[training.labeled] = ABSTAINS
        weak.probabilities[training.labeled] = chances[training.labeled]
    if by_pairs:
        paired, beliefs = by_pairs
        weak = weak or WeakLabels(np.full(count, ABSTAINS), chances.copy())
        by_sources = np.log((weak.probabilities[paired] + 1e-300) / (chances[paired] + 1e-300))
        weak.probabilities[paired] = softmax(beliefs + by_sources, axis=1)
    if weak:
        trust[weak.rows] = 1 - weak.risk
        targets[weak.rows] = np.eye(chances.shape[1])[weak.labels[weak.rows]]
    targets[training.labeled] = np.eye(chances.shape[1])[training.labels]
    trust = trust if model.taught.terms else np.full(count, np.nan)
    return RowScores(prediction, np.linalg.norm(chances - targets, axis=1), trust, weak)


PARTS: dict[str, type] = {
    "weak": WeakModel,
    "from_labels": FromLabels,
    "posterior": Posterior,
    "label_model": LabelModel,
    "name_term": NameTerm,
    "pair_term": PairTerm,
    "kernel_map": KernelMap,
}
"""What it is stored as, by the tags of `model.archive`."""
