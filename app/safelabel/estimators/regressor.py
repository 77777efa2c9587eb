"""The default learner as a scikit-learn regressor."""

import warnings
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length

from safelabel.arrays import Floats
from safelabel.errors import InvalidInputError
from safelabel.estimators.base import SafeLabelEstimator
from safelabel.estimators.targets import Targets, read_labels, read_weights
from safelabel.learning.evaluation import intervals
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.evaluation.judges import Judges, Population
from safelabel.learning.tasks.regression import Regression
from safelabel.tables.targets import number_text


class SafeLabelRegressor(RegressorMixin, SafeLabelEstimator):  # type: ignore[misc]
    """Learns a number from a few labels, some of them wrong, and many unlabeled rows.

    A row is unlabeled where y is NaN or None. X, the parameters and the attributes are those of
    `SafeLabelClassifier`, but for what takes classes: `classes_`, `confidence_` and weak
    supervision. `safety_` has mean absolute errors as its scores.

    Examples
    --------
    >>> model = SafeLabelRegressor().fit(houses, prices)  # doctest: +SKIP
    >>> low, high = model.predict_interval(new_houses).T  # doctest: +SKIP
    >>> model.suggested_[model.flagged_ & model.labeled_]  # doctest: +SKIP
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight 3 counts as three copies of it, and one of weight 0 is left out."""
        labeled, given = read_labels(y, self.unlabeled)
        features = self._check(X, labeled)
        numbers = check_array(given, ensure_2d=False, dtype=np.float64, input_name="y")
        targets = Targets.of("regression", labeled, number_text(pa.array(numbers)), sample_weight)
        if len(targets.labeled) < 2:
            raise InvalidInputError("There is 1 sample with a label, and at least two are needed.")
        targets, training, fit = self._train(X, features, targets)
        self._describe_rows(X, targets, training, fit)
        self._held_out = CalibrationSet.of(
            Judges.of(fit, training), Population.of(fit, training, 0)
        )
        return self

    def predict(self, X: Any) -> Floats:
        return self._predict(X).probabilities[:, 0]

    def predict_interval(self, X: Any, coverage: float = intervals.COVERAGE) -> Floats:
        """(n_samples, 2) conformal bounds, which are infinite if the labels are too few."""
        if not 0 < coverage < 1:
            raise InvalidInputError("coverage: it must lie between 0 and 1.")
        probabilities = self._predict(X).probabilities
        assert isinstance(self._task, Regression)
        stretch = intervals.stretch_for(coverage, self._held_out)
        return np.column_stack(intervals.bounds(probabilities, stretch, self._task.floor))

    def predict_baseline(self, X: Any) -> Floats:
        """What the baseline gives each row."""
        return self._predict(X).baseline[:, 0]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², on those rows that have a label."""
        predicted = self.predict(X)
        labeled, given = read_labels(y, self.unlabeled)
        check_consistent_length(predicted, labeled)
        if not labeled.any():
            warnings.warn("No row has a label to score.", UndefinedMetricWarning, stacklevel=2)
            return np.nan
        weights = read_weights(sample_weight, len(labeled))[labeled]
        return float(r2_score(given, predicted[labeled], sample_weight=weights))
