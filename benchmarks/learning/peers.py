"""Other tools, each from (features, labeled rows, their labels) to a class for every row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from safelabel.arrays import Bools, Floats, Ints

Peer = Callable[[Floats, Ints, Ints], Any]
"""Returns a fitted scikit-learn classifier."""


def tuned_svm(features: Floats, rows: Ints, given: Ints) -> Any:
    gamma = 1 / features.var(axis=0).sum()
    grid = {"C": [1, 10, 100], "gamma": [gamma, gamma / 4, gamma * 4]}
    return _tuned(SVC(), grid, features[rows], given)


def tuned_logistic(features: Floats, rows: Ints, given: Ints) -> Any:
    grid = {"C": [1.0, 0.01, 0.1, 10.0]}
    return _tuned(LogisticRegression(max_iter=500), grid, features[rows], given)


def random_forest(features: Floats, rows: Ints, given: Ints) -> Any:
    return RandomForestClassifier(random_state=0).fit(features[rows], given)


def label_spreading(features: Floats, rows: Ints, given: Ints) -> Any:
    spreading = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.9, max_iter=100)
    return spreading.fit(features, _marked(features, rows, given))


def self_training(features: Floats, rows: Ints, given: Ints) -> Any:
    classifier = SelfTrainingClassifier(LogisticRegression(max_iter=500))
    return classifier.fit(features, _marked(features, rows, given))


def cleanlab_audit(features: Floats, given: Ints) -> tuple[Floats, Bools]:
    """The risk and flag of each label, from the held-out probabilities of an SVM."""
    held_out = cross_val_predict(
        SVC(probability=True, random_state=0), features, given, cv=_folds(5), method="predict_proba"
    )
    flagged = find_label_issues(given, held_out, n_jobs=1)
    return 1 - get_label_quality_scores(given, held_out), flagged


def _tuned(model: Any, grid: dict[str, Any], features: Floats, given: Ints) -> Any:
    smallest = int(np.bincount(given).min())
    if smallest < 2:
        return model.fit(features, given)
    return GridSearchCV(model, grid, cv=_folds(min(smallest, 3))).fit(features, given)


def _folds(count: int) -> Any:
    return StratifiedKFold(count, shuffle=True, random_state=0)


def _marked(features: Floats, rows: Ints, given: Ints) -> Ints:
    marked = np.full(len(features), -1)
    marked[rows] = given
    return marked


PEERS: dict[str, Peer] = {
    peer.__name__: peer
    for peer in (tuned_svm, tuned_logistic, random_forest, label_spreading, self_training)
}
