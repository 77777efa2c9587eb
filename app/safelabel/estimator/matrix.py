"""Rows that are features already: an array of numbers, or a sparse matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer

from safelabel.errors import InvalidInputError
from safelabel.estimator.role_columns import RoleColumns
from safelabel.estimator.targets import Targets
from safelabel.learning.contract import Prediction, Predictor, TrainingSet
from safelabel.learning.numerics.arrays import Floats, Ints

_WIDEST_DENSE, _TOPICS = 1_000, 256
"""A wider sparse matrix is reduced, as the words of a text are."""


@dataclass(frozen=True)
class MatrixReader:
    reduction: TruncatedSVD | None
    imputer: SimpleImputer

    @classmethod
    def fit(cls, matrix: Any, seed: int) -> Self:
        reduction = None
        if issparse(matrix) and matrix.shape[1] > _WIDEST_DENSE:
            reduction = TruncatedSVD(min(_TOPICS, matrix.shape[0]), random_state=seed).fit(matrix)
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        reader = cls(reduction, imputer.set_output(transform="default"))
        imputer.fit(reader._dense(matrix))
        return reader

    def features(self, matrix: Any) -> Floats:
        dense = self._dense(matrix)
        return self.imputer.transform(dense) if np.isnan(dense).any() else dense

    def predict(self, predictor: Predictor, matrix: Any) -> Prediction:
        return predictor.predict(self.features(matrix))

    def _dense(self, matrix: Any) -> Floats:
        if self.reduction:
            return np.asarray(self.reduction.transform(matrix))
        return np.asarray(matrix.toarray() if issparse(matrix) else matrix)


def prepare(
    matrix: Any,
    targets: Targets,
    roles: RoleColumns,
    table: Any,
    blocks: ArrayLike | None,
    seed: int,
) -> tuple[MatrixReader, Targets, TrainingSet]:
    """`table` is the matrix with its group and time columns."""
    reader = MatrixReader.fit(matrix := matrix[targets.rows], seed)
    features = reader.features(matrix)
    order = _by_content(features, targets.labels)
    targets = targets[order]
    labeled = targets.labeled
    groups, times = roles.read(table, targets.rows[labeled])
    width = features.shape[1]
    units = np.zeros(width, np.intp) if reader.reduction else _blocks(blocks, width)
    training = TrainingSet(
        features[order], units, labeled, targets.labels[labeled], groups=groups, times=times
    )
    return reader, targets, training


def _by_content(features: Floats, labels: Ints) -> Ints:
    """An order that makes the fit the same however the rows were shuffled."""
    rows = np.ascontiguousarray(features).view(f"V{features.shape[1] * features.itemsize}").ravel()
    by_label = np.argsort(labels, kind="stable")
    return by_label[np.argsort(rows[by_label], kind="stable")]


def _blocks(blocks: ArrayLike | None, n_features: int) -> Ints:
    if blocks is None:
        return np.arange(n_features)
    if np.shape(blocks) != (n_features,):
        raise InvalidInputError(f"blocks needs one value for each of {n_features} features.")
    return np.unique(blocks, return_inverse=True)[1]
