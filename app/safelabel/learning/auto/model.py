"""The trained default learner."""

from dataclasses import dataclass, replace

import numpy as np

from safelabel.arrays import Floats, Ints, Labels
from safelabel.features.blocks import Features
from safelabel.learning.auto.candidates import CANDIDATES
from safelabel.learning.auto.graph import Neighbourhood, NodeAverage, View
from safelabel.learning.auto.mixing import Mixture
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, Scales
from safelabel.learning.auto.tether import kept_share
from safelabel.learning.method import Explained, Prediction, RowScores, TrainingSet
from safelabel.learning.novelty import Novelty
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.neighbours import InvertedFile
from safelabel.learning.numerics.reweighting import l1_weight
from safelabel.learning.tasks.task import Calibration, Task
from safelabel.threads import Report, in_threads, no_report, slices


@dataclass(frozen=True)
class Baseline:
    """The model of the labeled rows alone."""

    scales: Scales
    mixture: Mixture
    calibration: Calibration


@dataclass(frozen=True)
class SemiSupervised:
    """Where the unlabeled rows would take the model, and how far it may leave its baseline.

    Untethered, it scores `baseline_factor` × the baseline + the student + the shaped kernels.
    """

    baseline_factor: float
    student: Mixture
    """On the baseline's scales."""
    shaped: Mixture
    """On the scales of all rows."""
    slack: float
    epsilon: float
    calibration: Calibration
    islands: NodeAverage | None


@dataclass(frozen=True)
class Scores:
    prediction: Prediction
    model: Floats
    baseline: Floats
    untethered: Floats
    kept: Floats
    """(m, 1) the share of its offset from the baseline that the tether lets each row keep."""


@dataclass(frozen=True)
class AutoModel:
    scales: Scales
    """Those of all rows."""
    task: Task
    labels: Labels
    baseline: Baseline
    semi_supervised: SemiSupervised | None
    """None for a model that is its baseline."""
    novelty: Novelty | None

    def predict(self, features: Features) -> Prediction:
        return self.score(features).prediction

    def scaled(self, table: Floats) -> Floats:
        return self.scales.scaler.apply(table)

    def pairwise_distances(self, features: Features) -> Floats:
        assert self.novelty
        return self.novelty.metric.pairs(self.baseline.scales.rows(features.baseline()))

    def score(self, features: Features, memo: Memo | None = None) -> Scores:
        blocks = features.baseline()
        rows, radii = self.baseline.scales.rows(blocks), self.scales.radii(features.blocks)
        scores = np.asarray(self.baseline.mixture(rows))
        baseline = self.baseline.scales.domain.fade(
            self.baseline.calibration.probabilities(scores, rows.table),
            self.baseline.scales.radii(blocks),
        )
        novelty = self.novelty(rows, radii > 1, scores.max(axis=1)) if self.novelty else None
        supervised = Prediction(baseline, baseline, radii > 1, novelty)
        if not (semi := self.semi_supervised):
            return Scores(supervised, scores, scores, scores, np.zeros((len(scores), 1)))
        rescaled = self.scales.rows(features.blocks, memo)
        offsets = (semi.baseline_factor - 1) * scores + semi.student(rows) + semi.shaped(rescaled)
        kept = kept_share(offsets, semi.slack, semi.epsilon)
        if semi.islands:
            kept[semi.islands(rescaled) > 0.5] = 0
        tethered = scores + kept * offsets
        own = self.scales.domain.fade(semi.calibration.probabilities(tethered, rows.table), radii)
        prediction = replace(supervised, probabilities=np.where(kept > 0, own, baseline))
        return Scores(prediction, tethered, scores, scores + offsets, kept)

    def explain(self, features: Features) -> Explained:
        scores, rows = self.score(features), self.baseline.scales.rows(features.baseline())
        leverage = np.asarray(self.baseline.mixture.leverage(rows))
        terms = self.baseline.mixture.terms
        if semi := self.semi_supervised:
            offsets = (
                (semi.baseline_factor - 1) * leverage
                + semi.student.leverage(rows)
                + semi.shaped.leverage(self.scales.rows(features.blocks))
            )
            leverage, terms = leverage + scores.kept * offsets, terms + semi.student.terms
        untraced = tuple(term.untraced for term in terms if term.untraced)
        influence = leverage[:, :, None] * self.task.codes(self.labels)
        return Explained(scores.model, influence, untraced)


def score_all(model: AutoModel, training: TrainingSet, report: Report = no_report) -> RowScores:
    """A residual is the distance from the label or, without one, from the baseline's scores."""
    count = len(training.table)
    probabilities, baseline = np.empty((2, count, model.task.width))
    unfamiliar, (residual, novelty) = np.empty(count, dtype=bool), np.empty((2, count))
    potential, scale = np.full(count, np.nan), model.task.scale(len(model.labels))

    def fill(piece: tuple[Ints, Floats | None]) -> None:
        rows, codes = piece
        scores = model.score(training.features[rows], training.memo)
        found = scores.prediction
        probabilities[rows], baseline[rows] = found.probabilities, found.baseline
        unfamiliar[rows], novelty[rows] = found.unfamiliar, found.novelty
        targets = scores.baseline if codes is None else codes
        residual[rows] = np.linalg.norm(scores.model - targets, axis=1)
        if semi := model.semi_supervised:
            doubts = model.task.pseudo_residuals(scores.untethered, scores.baseline, scale)
            potential[rows] = l1_weight(doubts, semi.epsilon)

    # Apart, so that the memo knows the unlabeled rows again when labels change.
    unlabeled, labeled, codes = training.unlabeled, training.labeled, model.task.codes(model.labels)
    step = ROWS_AT_ONCE // (4 if count < 4 * ROWS_AT_ONCE else 1)  # Or one core would idle.
    pieces: list[tuple[Ints, Floats | None]] = [
        *((unlabeled[part], None) for part in slices(len(unlabeled), step)),
        *((labeled[part], codes[part]) for part in slices(len(labeled), step)),
    ]
    in_threads(fill, pieces, report)
    return RowScores(Prediction(probabilities, baseline, unfamiliar, novelty), residual, potential)


PARTS: dict[str, type] = {
    "auto": AutoModel,
    "baseline": Baseline,
    "semi_supervised": SemiSupervised,
    "scales": Scales,
    "mixture": Mixture,
    "node_average": NodeAverage,
    "neighbourhood": Neighbourhood,
    "inverted_file": InvertedFile,
    "view": View,
    **{tag: part for kind in CANDIDATES for tag, part in kind.parts.items()},
}
"""What it is stored as, by the tags of `model.archive`."""
