"""The trained default learner."""

from dataclasses import dataclass, replace

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Extras
from safelabel.learning.auto.graph import NodeAverage, ScaledRows
from safelabel.learning.auto.labeled import class_codes
from safelabel.learning.auto.mixing import Term
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, Scales, extras_of
from safelabel.learning.auto.tether import kept_share
from safelabel.learning.evaluation.label_noise import Calibration
from safelabel.learning.method import Explained, Prediction, TrainingSet
from safelabel.learning.novelty import Novelty
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import Report, in_threads, no_report, slices


@dataclass(frozen=True)
class Mixture:
    terms: tuple[Term, ...]
    factors: tuple[float, ...]

    def __call__(self, rows: ScaledRows) -> Floats | float:
        return sum(
            factor * term(rows) for term, factor in zip(self.terms, self.factors, strict=True)
        )

    def pulls(self, rows: ScaledRows) -> Floats | float:
        pulls = zip((term.pulls(rows) for term in self.terms), self.factors, strict=True)
        return sum(factor * each for each, factor in pulls if each is not None)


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
    kept: Floats
    """(m, 1) the share of the departure that the tether lets each row keep."""


@dataclass(frozen=True)
class AutoModel:
    scales: Scales
    """Those of all rows."""
    labels: Ints
    baseline: Baseline
    semi_supervised: SemiSupervised | None
    """None for a model that is its baseline."""
    novelty: Novelty | None

    def predict(self, features: Floats, extras: Extras | None = None) -> Prediction:
        return self.score(features, extras).prediction

    def scaled(self, features: Floats) -> Floats:
        return self.scales.scaler.apply(features)

    def separations(self, features: Floats, extras: Extras | None = None) -> Floats:
        assert self.novelty
        extras = extras or Extras(features)
        return self.novelty.metric.pairs(
            self.baseline.scales.rows(extras.baseline_features, extras.texts)
        )

    def score(
        self, features: Floats, extras: Extras | None = None, memo: Memo | None = None
    ) -> Scores:
        baseline, semi_supervised, extras = (
            self.baseline,
            self.semi_supervised,
            extras or Extras(features),
        )
        baseline_rows = baseline.scales.rows(extras.baseline_features, extras.texts)
        radii, baseline_radii = (
            self.scales.radii(features),
            baseline.scales.radii(extras.baseline_features),
        )
        scores = np.asarray(baseline.mixture(baseline_rows))
        plain = baseline.scales.domain.fade(
            baseline.calibration.probabilities(scores), baseline_radii
        )
        novelty = (
            self.novelty(baseline_rows, radii > 1, scores.max(axis=1)) if self.novelty else None
        )
        supervised = Prediction(plain, plain, radii > 1, novelty)
        if not semi_supervised:
            return Scores(supervised, scores, scores, np.zeros((len(scores), 1)))
        rows = self.scales.rows(features, memo=memo)
        away = (
            (semi_supervised.baseline_factor - 1) * scores
            + semi_supervised.student(baseline_rows)
            + semi_supervised.shaped(rows)
        )
        kept = kept_share(away, semi_supervised.slack, semi_supervised.epsilon)
        if semi_supervised.islands:
            kept[semi_supervised.islands(rows) > 0.5] = 0
        tethered = scores + kept * away
        own = self.scales.domain.fade(semi_supervised.calibration.probabilities(tethered), radii)
        prediction = replace(supervised, probabilities=np.where(kept > 0, own, plain))
        return Scores(prediction, tethered, scores, kept)

    def explain(self, features: Floats, extras: Extras | None = None) -> Explained:
        scores, extras = self.score(features, extras), extras or Extras(features)
        baseline_rows = self.baseline.scales.rows(extras.baseline_features, extras.texts)
        pulls, terms = (
            np.asarray(self.baseline.mixture.pulls(baseline_rows)),
            self.baseline.mixture.terms,
        )
        if semi_supervised := self.semi_supervised:
            away = (
                (semi_supervised.baseline_factor - 1) * pulls
                + semi_supervised.student.pulls(baseline_rows)
                + semi_supervised.shaped.pulls(self.scales.rows(features))
            )
            pulls, terms = pulls + scores.kept * away, terms + semi_supervised.student.terms
        untraced = tuple(term.untraced for term in terms if term.untraced)
        return Explained(scores.model, pulls[:, :, None] * class_codes(self.labels), untraced)


def score_all(
    model: AutoModel, training: TrainingSet, report: Report = no_report
) -> tuple[Prediction, Floats]:
    """With each row's distance from its label or, without one, from the baseline's scores."""
    count = len(training.features)
    probabilities, baseline = np.empty((2, count, model.labels.max() + 1))
    unfamiliar, (residual, novelty) = np.empty(count, dtype=bool), np.empty((2, count))

    def fill(piece: tuple[Ints, Floats | None]) -> None:
        rows, codes = piece
        scores = model.score(training.features[rows], extras_of(training, rows), training.memo)
        probabilities[rows], baseline[rows] = (
            scores.prediction.probabilities,
            scores.prediction.baseline,
        )
        unfamiliar[rows], novelty[rows] = scores.prediction.unfamiliar, scores.prediction.novelty
        targets = scores.baseline if codes is None else codes
        residual[rows] = np.linalg.norm(scores.model - targets, axis=1)

    # Apart, so that the memo knows the unlabeled rows again when labels change.
    unlabeled, labeled, codes = training.unlabeled, training.labeled, class_codes(model.labels)
    pieces: list[tuple[Ints, Floats | None]] = [
        *((unlabeled[part], None) for part in slices(len(unlabeled), ROWS_AT_ONCE)),
        *((labeled[part], codes[part]) for part in slices(len(labeled), ROWS_AT_ONCE)),
    ]
    in_threads(fill, pieces, report)
    return Prediction(probabilities, baseline, unfamiliar, novelty), residual
