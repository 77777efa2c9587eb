"""A fit in the user's terms: their ids and class names."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.histograms import GroupDescriber
from safelabel.learning.evaluation.audit import row_confidence, row_novelty, row_risk
from safelabel.learning.evaluation.cautions import cautions
from safelabel.learning.evaluation.discovery import discover
from safelabel.learning.method import Fit, RowScores
from safelabel.learning.tasks.task import FLAG_ABOVE, Safety, Task
from safelabel.model import findings
from safelabel.model.preparation import Table, TrainingData
from safelabel.model.reference import Reference
from safelabel.model.training import Plan, Trained
from safelabel.schemas.audit import Finding
from safelabel.schemas.models import (
    ClassScore,
    ConvergenceReport,
    RiskHistogram,
    SafetyReport,
    TextEncoder,
    VersionReport,
)
from safelabel.schemas.reviews import Discovery, Example
from safelabel.tables.values import as_json_rows

_NUMERIC_PACKAGES = (
    "safelabel",
    "numpy",
    "scipy",
    "scikit-learn",
    "faiss-cpu",
    "lightgbm",
    "onnxruntime",
)

_MOST = 100
_EXAMPLES = 3


@dataclass(frozen=True)
class Description:
    """All that a version stores beside its model."""

    report: VersionReport
    samples: pa.Table
    annotators: list[dict[str, Any]]
    discoveries: list[Discovery]
    findings: list[Finding]
    reference: Reference


def describe(trained: Trained, plan: Plan, table: Table, **origin: Any) -> Description:
    """`origin` has the report's fields that say where the rows came from."""
    fit, data = trained.fit, trained.data
    return Description(
        report=_report(trained, plan, origin),
        samples=_tabulate_samples(fit, data, trained.ranks),
        annotators=data.annotators,
        discoveries=_find_discoveries(fit, data),
        findings=findings.find(table, trained),
        reference=Reference.of(fit, data),
    )


def _report(trained: Trained, plan: Plan, origin: dict[str, Any]) -> VersionReport:
    fit, data = trained.fit, trained.data
    training, risk = data.training, row_risk(fit, data.training)
    encoder = trained.model.artifact.sentence_encoder
    software = {package: version(package) for package in _NUMERIC_PACKAGES}
    return VersionReport(
        method=plan.method.name,
        params=fit.params,
        given_params=plan.params,
        seed=plan.seed,
        **origin,
        software={**software, "python": platform.python_version()},
        text_encoder=encoder and TextEncoder.model_validate(encoder),
        columns=data.pipeline.columns,
        classes=list(training.task.classes),
        rows=len(data.keys.ids),
        labeled=len(training.labeled),
        unlabeled=len(training.unlabeled),
        flagged_labels=int(fit.audit.flagged.sum()),
        flag_above=fit.audit.flag_above,
        unflagged_wrong_labels=fit.audit.risk[~fit.audit.flagged].sum(),
        noise_rate=fit.audit.noise.rate,
        noise_interval=fit.audit.noise.interval,
        risk_histogram=RiskHistogram(
            labeled=_tenths(risk[training.labeled]), unlabeled=_tenths(risk[training.unlabeled])
        ),
        safety=describe_safety(fit.safety, training.task.classes),
        convergence=ConvergenceReport.model_validate(fit.convergence),
        notes=[*cautions(training, fit), *data.notes, *fit.notes],
    )


def with_unlabeled(report: VersionReport, samples: pa.Table) -> VersionReport:
    """With rows that the fit did not score itself."""
    before, added = report.risk_histogram, _tenths(samples["risk"].to_numpy())
    tenths = np.add(before.unlabeled, added).tolist()
    totals = {
        "rows": report.rows + len(samples),
        "unlabeled": report.unlabeled + len(samples),
        "risk_histogram": RiskHistogram(labeled=before.labeled, unlabeled=tenths),
    }
    return report.model_copy(update=totals)


def _tabulate_samples(fit: Fit, data: TrainingData, ranks: Ints) -> pa.Table:
    """A row for each training row, with the columns of the `samples` table, in rank order."""
    training, task = data.training, data.training.task
    n_rows = len(data.keys.ids)
    unlabeled = ranks > len(training.labeled)

    def where_labeled(values: Ints | Bools) -> pa.Array:
        spread = np.zeros(n_rows, dtype=values.dtype)
        spread[training.labeled] = values
        return pa.array(spread, mask=unlabeled)

    risk = row_risk(fit, training)
    flagged = risk > FLAG_ABOVE
    flagged[training.labeled] = fit.audit.flagged
    potential = np.full(n_rows, np.nan) if fit.potential_weight is None else fit.potential_weight
    samples = pa.table(
        {
            "id": data.keys.ids,
            "label": task.decode(where_labeled(fit.audit.labels)),
            "predicted": task.decode(task.answer(fit.prediction.probabilities)),
            "baseline": task.decode(task.answer(fit.prediction.baseline)),
            "weight": pa.nulls(n_rows) if fit.weight is None else fit.weight,
            "residual": fit.residual,
            "risk": risk,
            "flagged": flagged,
            "suggested": task.decode(where_labeled(fit.audit.suggested)),
            "checkable": where_labeled(fit.audit.checkable),
            "confirmed": data.keys.confirmed,
            "confidence": pa.array(row_confidence(fit, training), from_pandas=True),
            "novelty": row_novelty(fit, training),
            "potential_weight": pa.array(potential, from_pandas=True),
            "source": data.keys.sources,
            "rank": ranks,
        }
    )
    return samples.take(np.argsort(ranks))


def tabulate_unlabeled(rows: pa.Table, scores: RowScores, task: Task) -> pa.Table:
    """As `_tabulate_samples`, without ranks, for rows that had no term in the fit."""
    prediction, residual, potential = scores
    risk, n_rows = task.disagreement(prediction.probabilities, prediction.baseline), len(rows)
    return pa.table(
        {
            "id": rows["id"],
            "label": pa.nulls(n_rows, pa.string()),
            "predicted": task.decode(task.answer(prediction.probabilities)),
            "baseline": task.decode(task.answer(prediction.baseline)),
            "weight": np.zeros(n_rows),
            "residual": residual,
            "risk": risk,
            "flagged": risk > FLAG_ABOVE,
            "suggested": pa.nulls(n_rows, pa.string()),
            "checkable": pa.nulls(n_rows, pa.bool_()),
            "confirmed": np.zeros(n_rows, dtype=bool),
            "confidence": prediction.probabilities.max(axis=1),
            "novelty": prediction.novelty,
            "potential_weight": pa.array(potential, from_pandas=True),
            "source": rows["source"],
        }
    )


def describe_safety(safety: Safety, classes: Sequence[str]) -> SafetyReport:
    model, baseline = safety.model, safety.baseline
    return SafetyReport(
        verdict=safety.verdict,
        accuracy=model.accuracy,
        baseline_accuracy=baseline.accuracy,
        gain_interval=safety.gain_interval,
        balanced_accuracy=model.balanced_accuracy,
        baseline_balanced_accuracy=baseline.balanced_accuracy,
        per_class={
            name: ClassScore(
                labels=count,
                accuracy=ours,
                baseline_accuracy=theirs,
                precision=None if np.isnan(precision) else precision,
            )
            for name, count, ours, theirs, precision in zip(
                classes,
                safety.labels,
                model.per_class,
                baseline.per_class,
                model.precision,
                strict=True,
            )
            if count
        },
    )


def _tenths(risk: Floats) -> list[int]:
    return list(np.histogram(risk, bins=10, range=(0, 1))[0].tolist())


def _find_discoveries(fit: Fit, data: TrainingData) -> list[Discovery]:
    pool, values = data.excerpt.unlabeled, data.excerpt.values
    groups = discover(fit, data.training, pool)[:_MOST]
    if not groups:
        return []
    describer = GroupDescriber(values, data.pipeline.columns, len(values) - len(pool))
    discoveries = []
    for number, places in enumerate(groups, 1):
        ids = data.keys.ids.take(pool[places]).to_pylist()
        shown = as_json_rows(values.take(places[:_EXAMPLES]))
        discoveries.append(
            Discovery(
                number=number,
                size=len(ids),
                ids=ids,
                summary=describer.describe(places),
                novelty=np.asarray(fit.prediction.novelty)[pool[places]].mean(),
                examples=[Example(id=i, values=row) for i, row in zip(ids, shown, strict=False)],
            )
        )
    return discoveries
