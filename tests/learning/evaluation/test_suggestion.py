import numpy as np

from safelabel.learning.evaluation.audit import suggest


def test_a_batch_spreads_over_doubtful_clusters_and_skips_outliers_and_sure_rows():
    centres = np.repeat([[0, 0], [10, 0], [0, 10], [10, 10], [90, 90]], [30, 30, 30, 30, 1], axis=0)
    features = centres + np.random.default_rng(0).normal(scale=0.3, size=centres.shape)
    cluster = np.arange(121) // 30
    margins = np.where(cluster == 3, 1.0, (120 - np.arange(121)) % 30 / 100)

    picks = suggest(features, margins, known=np.arange(121) == 0, count=2)

    assert sorted(cluster[picks]) == [1, 2]


def test_there_may_be_nothing_to_suggest():
    assert suggest(np.eye(2), np.zeros(2), known=np.ones(2, dtype=bool), count=5) == []
