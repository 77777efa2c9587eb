"""Whether the unlabeled rows helped, judged on held-out labels."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from safelabel.arrays import Bools, Ints
from safelabel.learning.holdout import Holdout
from safelabel.learning.method import HeldOutScore, Safety
from safelabel.schemas.common import Verdict

CONFIDENCE = 0.9


def judge(model: Ints, baseline: Ints, labels: Ints, holdout: Holdout) -> Safety:
    """Compare the classes that a model and its baseline gave the same held-out rows."""
    counts = np.bincount(labels[counted := holdout.counted], minlength=labels.max() + 1)
    model, baseline, labels = model[counted], baseline[counted], labels[counted]
    holdout = holdout.among(counted)
    low, high = gain_interval(model == labels, baseline == labels, holdout)
    # Holding a label out tilts the rest against its class, so a baseline that has learned nothing
    # scores below chance. Beating that is no gain: the model must beat the commonest class too.
    if (baseline == labels).sum() < counts.max():
        low = min(low, gain_interval(model == labels, labels == counts.argmax(), holdout)[0])
    return _report(model, baseline, labels, counts, (low, high))


def judge_on_test(model: Ints, baseline: Ints, labels: Ints) -> Safety:
    """The same for rows that had no part in training."""
    interval = gain_interval(model == labels, baseline == labels, Holdout.separate(len(labels)))
    return _report(model, baseline, labels, np.bincount(labels), interval)


def judge_supervised(predicted: Ints, labels: Ints, holdout: Holdout) -> Safety:
    """The report of a supervised model, which gains exactly nothing over itself."""
    report = judge(predicted, predicted, labels, holdout)
    return replace(report, verdict="no_evidence", gain_interval=(0.0, 0.0))


def gain_interval(
    model_right: Bools, baseline_right: Bools, holdout: Holdout
) -> tuple[float, float]:
    """An interval for a difference of paired proportions, with half a row added to each cell.

    The rows of a cluster win or lose together and so widen it.
    """
    gains = model_right.astype(float) - baseline_right
    count = len(gains) + 2
    gain, imagined = gains.sum() / count, 1 + 2 * (gains.sum() / count) ** 2
    margin = max(
        _quantile(clusters) * np.sqrt((np.bincount(clusters, gains - gain) ** 2).sum() + imagined)
        for clusters in holdout.clusters()
    )
    return max(float(gain - margin / count), -1.0), min(float(gain + margin / count), 1.0)


def _quantile(clusters: Ints) -> float:
    """How many standard errors an interval reaches: more if few clusters show their spread."""
    level, count = (1 + CONFIDENCE) / 2, max(int(clusters.max()) + 1, 2)
    if count >= len(clusters):
        return float(ndtri(level))
    return float(stdtrit(count - 1, level) * np.sqrt(count / (count - 1)))


def _report(
    model: Ints, baseline: Ints, labels: Ints, counts: Ints, interval: tuple[float, float]
) -> Safety:
    def score(predicted: Ints) -> HeldOutScore:
        right = predicted == labels
        per_class = np.bincount(labels, right, len(counts)) / np.where(counts, counts, np.nan)
        balanced = float(np.nanmean(per_class))
        given = np.bincount(predicted[predicted >= 0], minlength=len(counts))[: len(counts)]
        precision = np.bincount(labels, right, len(counts)) / np.where(given, given, np.nan)
        by_class = (tuple(each.tolist()) for each in (per_class, precision))
        return HeldOutScore(float(right.mean()), balanced, *by_class)

    verdict: Verdict = "helped" if interval[0] > 0 else "no_evidence"
    return Safety(verdict, score(model), score(baseline), interval, tuple(counts.tolist()))
