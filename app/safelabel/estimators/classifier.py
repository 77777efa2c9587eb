"""The default learner as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets

from safelabel.arrays import Bools, Floats, Ints, Labels
from safelabel.errors import InvalidInputError
from safelabel.estimators.base import SafeLabelEstimator
from safelabel.estimators.targets import (
    Targets,
    is_indicator,
    read_indicator,
    read_labels,
    read_weights,
    warn_of_markers,
)
from safelabel.learning.scaling import Scaling
from safelabel.learning.tasks.task import HeldOutScore, Safety
from safelabel.schemas.common import faults_refused
from safelabel.tables.schema import Classes, ColumnType, DeclaredClass, declared_from
from safelabel.tables.targets import tags_label


class SafeLabelClassifier(ClassifierMixin, SafeLabelEstimator):  # type: ignore[misc]
    """Learns from a few labels, some of them wrong, and many unlabeled rows.

    X may be a DataFrame of pandas or polars, which is read as the service reads a file: with text,
    categories, dates and gaps. It may also be a list of texts, an array or a sparse matrix.

    y has a class for each row or, for tags, is a matrix of 0 and 1 with a column for each tag.

    Parameters
    ----------
    scaling : {"auto", "standard", "none"}
        "auto" makes the result independent of each column's unit.
    epsilon : float
        ε in the weight μ = 1 / (2|f − t| + ε). Smaller is closer to a pure ℓ1 loss.
    blocks : array-like of shape (n_features,), optional
        Features with the same value here share one unit, as those of an embedding do. X must
        then be numbers, which are taken as they are.
    unlabeled : optional
        A value of y that means "no label", such as -1. None and NaN always do.
    random_state : int, RandomState or None
    group_column, time_column : str or int, optional
        A column of X, by name or position, which is then no feature. Rows of one group are held
        out together, and with time each label is judged by earlier ones. Rows to predict may have
        these columns or not.
    id_column : str
        A DataFrame's column of this name is no feature.
    columns : dict, optional
        Types for some of a DataFrame's columns, as in a dataset's `columns`.
    text_encoder : str, optional
        A name on the model hub, a folder, or "none". By default SAFELABEL_TEXT_ENCODER's.
    weak_label_columns : list of str or int, optional
        Columns of X with labels from a rule or a language model. Rows to predict need none.
    declared_classes : list or dict, optional
        The classes' names, or a mapping from those to descriptions. With a text column they stand
        in for labels. With either of these two, y may have no label at all, or be None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_samples,)
        The predicted class of each training row.
    labeled_ : ndarray of shape (n_samples,)
        Which training rows had a label.
    weight_, risk_, flagged_ : ndarray of shape (n_samples,)
        The weight μ of each training row, its risk, and whether that is high. With a label or a
        weak label, risk is the chance that it is wrong. Without, it is how far the model and its
        baseline disagree. The weight is 0 for a row that had no term in the fit.
    confidence_ : ndarray of shape (n_samples,)
        The probability of `transduction_`, without the row's own label or pseudo-label.
    suggested_ : ndarray of shape (n_samples,)
        The given label unless it is flagged, and the prediction where none was given.
    sources_ : dict
        For each weak label column: its `coverage`, `accuracy`, `accuracy_interval` and `weight`.
    noise_rate_ : float
        The estimated share of wrong labels.
    noise_interval_ : tuple of float
        A range for that share.
    safety_ : Safety
        The verdict, the held-out scores of the model and its baseline, and the gain's interval.
    notes_ : tuple of str
        They begin with any reason not to trust the figures, and say what was guessed or left out.
    """

    def __init__(
        self,
        *,
        scaling: Scaling = "auto",
        epsilon: float = 1.0,
        blocks: ArrayLike | None = None,
        unlabeled: object = None,
        random_state: int | np.random.RandomState | None = 0,
        group_column: str | int | None = None,
        time_column: str | int | None = None,
        id_column: str = "id",
        columns: Mapping[str, ColumnType] | None = None,
        text_encoder: str | None = None,
        weak_label_columns: Sequence[str | int] | None = None,
        declared_classes: Classes | None = None,
    ) -> None:
        super().__init__(
            scaling=scaling,
            epsilon=epsilon,
            blocks=blocks,
            unlabeled=unlabeled,
            random_state=random_state,
            group_column=group_column,
            time_column=time_column,
            id_column=id_column,
            columns=columns,
            text_encoder=text_encoder,
        )
        self.weak_label_columns = weak_label_columns
        self.declared_classes = declared_classes

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight 3 counts as three copies of it, and one of weight 0 is left out."""
        sources = [] if self.weak_label_columns is None else list(self.weak_label_columns)
        names = [] if self.declared_classes is None else declared_from(self.declared_classes)
        with faults_refused("declared_classes"):
            declared = [DeclaredClass.model_validate(each) for each in names]
        has_weak = bool(sources or declared)
        y = [None] * len(X) if y is None and has_weak else y
        labeled, given = self._read(y)
        features = self._check(X, labeled, has_weak)

        if given.ndim == 2:
            self.classes_, stored = (
                np.arange(given.shape[1]),
                [tags_label(map(str, np.flatnonzero(row))) for row in given],
            )
            targets = Targets.of(
                "multilabel", labeled, pa.array(stored, pa.string()), sample_weight
            )
            if not given[np.isin(np.flatnonzero(labeled), targets.rows)].any():
                raise InvalidInputError("No labeled row has a tag.")
        else:
            targets = Targets.of(
                "classification",
                labeled,
                pa.array(map(str, given.tolist()), pa.string()),
                sample_weight,
            )
            self.classes_ = self._classes_of(
                given[np.isin(np.flatnonzero(labeled), targets.rows)], has_weak
            )
        targets, training, fit = self._train(X, features, targets, sources, declared)

        self._y_type = getattr(y, "dtype", np.dtype(int))
        self._places = self._place_classes(training.task.classes)
        self._describe_rows(X, targets, training, fit)
        self.safety_ = self._by_class(fit.safety)
        self.sources_ = dict(zip(self._sources, fit.sources, strict=True))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self._predict(X).probabilities
        return self._as_y(self._task.answer(probabilities))

    def predict_proba(self, X: Any) -> Floats:
        """A tag that no label has gets next to 0."""
        probabilities = self._predict(X).probabilities
        if self._task.name == "multilabel":
            return self._widened(probabilities, 0).clip(1e-12, 1 - 1e-12)
        return self._widened(probabilities, 0)

    def predict_baseline(self, X: Any) -> NDArray[Any]:
        """What the baseline gives each row."""
        probabilities = self._predict(X).baseline
        return self._as_y(self._task.answer(probabilities))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on those rows that have a label."""
        predicted = self.predict(X)
        labeled, given = self._read(y)
        check_consistent_length(predicted, labeled)
        if not labeled.any():
            warnings.warn("No row has a label to score.", UndefinedMetricWarning, stacklevel=2)
            return np.nan
        weights = read_weights(sample_weight, len(labeled))[labeled]
        return float(accuracy_score(given, predicted[labeled], sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read(self, y: Any) -> tuple[Bools, NDArray[Any]]:
        return (read_indicator if is_indicator(y) else read_labels)(y, self.unlabeled)

    def _classes_of(self, labels: NDArray[Any], has_weak: bool) -> NDArray[Any]:
        if len(labels):
            check_classification_targets(labels)
        if len(classes := np.unique(labels)) < 2 and not has_weak:
            raise InvalidInputError("The labels hold one class, and at least two are needed.")
        if self.unlabeled is None:
            warn_of_markers(classes)
        return classes

    def _place_classes(self, names: Sequence[str]) -> Ints:
        """The model's among `classes_`, which gain those that only weak supervision knows."""
        known = {str(each): each for each in self.classes_.tolist()}
        if known.keys() >= set(names):
            return np.array(list(map(list(known).index, names)))
        classes = np.array(names, dtype=object)
        if known and self.classes_.dtype.kind in "iuf":
            with suppress(ValueError):
                classes = classes.astype(self.classes_.dtype)
        self.classes_, places = np.unique(classes, return_inverse=True)
        return places

    def _as_y(self, labels: Labels) -> NDArray[Any]:
        if labels.ndim == 1:
            return np.asarray(self.classes_[self._places[labels]])
        return self._widened(labels, 0).astype(self._y_type if self._y_type.kind in "biuf" else int)

    def _widened(self, values: ArrayLike, gap: float) -> Floats:
        """From (..., the model's classes) to `classes_`."""
        wide = np.full((*np.shape(values)[:-1], len(self.classes_)), gap, float)
        wide[..., self._places] = values
        return wide

    def _by_class(self, safety: Safety) -> Safety:
        def score(old: HeldOutScore) -> HeldOutScore:
            recall, precision = self._widened([old.per_class, old.precision], np.nan).tolist()
            return replace(old, per_class=tuple(recall), precision=tuple(precision))

        labels = tuple(self._widened(safety.labels, 0).astype(int).tolist())
        return replace(
            safety, model=score(safety.model), baseline=score(safety.baseline), labels=labels
        )
