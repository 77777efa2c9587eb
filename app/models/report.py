"""A fit in the user's terms: their ids and class names."""

import platform
from importlib.metadata import version

import numpy as np
import pyarrow as pa

from app.datasets.snapshot import Snapshot
from app.datasets.training import TrainingData
from app.learning.contract import Bools, Fit, Ints
from app.learning.risk import FLAG_ABOVE, row_risk
from app.models.schemas import (
    ClassScore,
    ConvergenceReport,
    SafetyReport,
    SourceBatch,
    VersionReport,
)

_NUMERIC_PACKAGES = ("safelabel", "numpy", "scipy", "scikit-learn", "faiss-cpu")


def describe_version(
    fit: Fit, data: TrainingData, snapshot: Snapshot, method: str, seed: int
) -> VersionReport:
    software = {package: version(package) for package in _NUMERIC_PACKAGES}
    return VersionReport(
        method=method,
        params=fit.params,
        seed=seed,
        dataset=snapshot.name,
        batches=[SourceBatch.model_validate(batch) for batch in snapshot.batches],
        software={**software, "python": platform.python_version()},
        columns=data.encoder.columns,
        classes=data.classes,
        rows=len(data.ids),
        labeled=len(data.training.labeled),
        unlabeled=len(data.training.unlabeled),
        flagged_labels=int(fit.audit.flagged.sum()),
        noise_rate=fit.audit.noise_rate,
        safety=_describe_safety(fit, data),
        convergence=ConvergenceReport.model_validate(fit.convergence),
        notes=[*data.notes, *fit.notes],
    )


def tabulate_samples(fit: Fit, data: TrainingData) -> pa.Table:
    """A row for each training row, with the columns of the `samples` table, in rank order."""
    training, classes = data.training, pa.array(data.classes)
    n_rows = len(data.ids)
    unlabeled = np.isin(np.arange(n_rows), training.unlabeled)

    def where_labeled(values: Ints | Bools) -> pa.Array:
        spread = np.zeros(n_rows, dtype=values.dtype)
        spread[training.labeled] = values
        return pa.array(spread, mask=unlabeled)

    risk = row_risk(fit, training)
    flagged = risk > FLAG_ABOVE
    flagged[training.labeled] = fit.audit.flagged
    samples = pa.table(
        {
            "id": data.ids,
            "label": classes.take(where_labeled(training.labels)),
            "predicted": classes.take(fit.prediction.probabilities.argmax(axis=1)),
            "baseline": classes.take(fit.prediction.baseline.argmax(axis=1)),
            "weight": pa.nulls(n_rows) if fit.weight is None else fit.weight,
            "residual": fit.residual,
            "risk": risk,
            "flagged": flagged,
            "suggested": classes.take(where_labeled(fit.audit.suggested)),
            "checkable": where_labeled(fit.audit.checkable),
        }
    )
    ranked = samples.take(np.lexsort((-risk, unlabeled)))
    return ranked.append_column("rank", pa.array(np.arange(1, n_rows + 1)))


def _describe_safety(fit: Fit, data: TrainingData) -> SafetyReport:
    model, twin = fit.safety.model, fit.safety.twin
    counts = np.bincount(data.training.labels).tolist()
    return SafetyReport(
        verdict=fit.safety.verdict,
        accuracy=model.accuracy,
        baseline_accuracy=twin.accuracy,
        gain_interval=fit.safety.gain_interval,
        balanced_accuracy=model.balanced_accuracy,
        baseline_balanced_accuracy=twin.balanced_accuracy,
        per_class={
            name: ClassScore(labels=count, accuracy=ours, baseline_accuracy=theirs)
            for name, count, ours, theirs in zip(
                data.classes, counts, model.per_class, twin.per_class, strict=True
            )
        },
    )
