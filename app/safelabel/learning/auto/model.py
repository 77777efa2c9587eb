"""The trained default learner."""

from dataclasses import dataclass, replace

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Extras
from safelabel.learning.auto.graph import NodeAverage, Rows
from safelabel.learning.auto.labeled import class_codes
from safelabel.learning.auto.mixing import Term
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, Scales, extras_of
from safelabel.learning.auto.tether import kept_share
from safelabel.learning.evaluation.mistakes import Calibration
from safelabel.learning.method import Explained, Prediction, TrainingSet
from safelabel.learning.novelty import Novelty
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import Report, in_threads, no_report, slices


@dataclass(frozen=True)
class Mixture:
    terms: tuple[Term, ...]
    factors: tuple[float, ...]

    def __call__(self, rows: Rows) -> Floats | float:
        return sum(
            factor * term(rows) for term, factor in zip(self.terms, self.factors, strict=True)
        )

    def pulls(self, rows: Rows) -> Floats | float:
        pulls = zip((term.pulls(rows) for term in self.terms), self.factors, strict=True)
        return sum(factor * each for each, factor in pulls if each is not None)


@dataclass(frozen=True)
class Twin:
    """The model of the labeled rows alone."""

    scales: Scales
    mixture: Mixture
    calibration: Calibration


@dataclass(frozen=True)
class Departure:
    """Where the unlabeled rows would take the model, and how far it may leave its twin.

    Untethered, it scores `twin_factor` × the twin, plus the student, plus the shaped kernels.
    """

    twin_factor: float
    student: Mixture
    """On the twin's scales."""
    shaped: Mixture
    """On the scales of all rows."""
    freedom: float
    epsilon: float
    calibration: Calibration
    islands: NodeAverage | None


@dataclass(frozen=True)
class Scores:
    prediction: Prediction
    model: Floats
    twin: Floats
    kept: Floats
    """(m, 1) the share of the departure that the tether lets each row keep."""


@dataclass(frozen=True)
class AutoModel:
    scales: Scales
    """Those of all rows."""
    labels: Ints
    twin: Twin
    departure: Departure | None
    """None for a model that is its twin."""
    novelty: Novelty | None

    def predict(self, features: Floats, extras: Extras | None = None) -> Prediction:
        return self.score(features, extras).prediction

    def scaled(self, features: Floats) -> Floats:
        return self.scales.scaler.apply(features)

    def separations(self, features: Floats, extras: Extras | None = None) -> Floats:
        assert self.novelty
        extras = extras or Extras(features)
        return self.novelty.metric.pairs(self.twin.scales.rows(extras.twin_features, extras.texts))

    def score(
        self, features: Floats, extras: Extras | None = None, memo: Memo | None = None
    ) -> Scores:
        twin, departure, extras = self.twin, self.departure, extras or Extras(features)
        twin_rows = twin.scales.rows(extras.twin_features, extras.texts)
        radii, twin_radii = self.scales.radii(features), twin.scales.radii(extras.twin_features)
        scores = np.asarray(twin.mixture(twin_rows))
        baseline = twin.scales.familiarity.fade(twin.calibration.probabilities(scores), twin_radii)
        novelty = self.novelty(twin_rows, radii > 1, scores.max(axis=1)) if self.novelty else None
        supervised = Prediction(baseline, baseline, radii > 1, novelty)
        if not departure:
            return Scores(supervised, scores, scores, np.zeros((len(scores), 1)))
        rows = self.scales.rows(features, memo=memo)
        away = (
            (departure.twin_factor - 1) * scores
            + departure.student(twin_rows)
            + departure.shaped(rows)
        )
        kept = kept_share(away, departure.freedom, departure.epsilon)
        if departure.islands:
            kept[departure.islands(rows) > 0.5] = 0
        tethered = scores + kept * away
        own = self.scales.familiarity.fade(departure.calibration.probabilities(tethered), radii)
        prediction = replace(supervised, probabilities=np.where(kept > 0, own, baseline))
        return Scores(prediction, tethered, scores, kept)

    def explain(self, features: Floats, extras: Extras | None = None) -> Explained:
        scores, extras = self.score(features, extras), extras or Extras(features)
        twin_rows = self.twin.scales.rows(extras.twin_features, extras.texts)
        pulls, terms = np.asarray(self.twin.mixture.pulls(twin_rows)), self.twin.mixture.terms
        if departure := self.departure:
            away = (
                (departure.twin_factor - 1) * pulls
                + departure.student.pulls(twin_rows)
                + departure.shaped.pulls(self.scales.rows(features))
            )
            pulls, terms = pulls + scores.kept * away, terms + departure.student.terms
        untraced = tuple(term.untraced for term in terms if term.untraced)
        return Explained(scores.model, pulls[:, :, None] * class_codes(self.labels), untraced)


def score_all(
    model: AutoModel, training: TrainingSet, report: Report = no_report
) -> tuple[Prediction, Floats]:
    """With each row's distance from its label or, without one, from the twin's scores."""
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
        targets = scores.twin if codes is None else codes
        residual[rows] = np.linalg.norm(scores.model - targets, axis=1)

    # Apart, so that the memo knows the unlabeled rows again when labels change.
    unlabeled, labeled, codes = training.unlabeled, training.labeled, class_codes(model.labels)
    pieces: list[tuple[Ints, Floats | None]] = [
        *((unlabeled[part], None) for part in slices(len(unlabeled), ROWS_AT_ONCE)),
        *((labeled[part], codes[part]) for part in slices(len(labeled), ROWS_AT_ONCE)),
    ]
    in_threads(fill, pieces, report)
    return Prediction(probabilities, baseline, unfamiliar, novelty), residual
