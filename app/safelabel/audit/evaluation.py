"""Scoring a version and its twin on a labeled test file. Nothing is stored."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.access.schemas import Caller
from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import Evaluation
from safelabel.errors import InvalidInputError
from safelabel.learning.evaluation.verdict import judge_on_test, own_twin
from safelabel.learning.holdout import Holdout
from safelabel.models.report import describe_safety
from safelabel.models.tables import Sample
from safelabel.predictions.inputs import from_source
from safelabel.predictions.service import predict
from safelabel.tabular.labels import read_labels
from safelabel.tabular.options import LabeledReadOptions
from safelabel.tabular.source import Source
from safelabel.tabular.spelling import quote_some


def evaluate(
    audited: AuditedVersion, caller: Caller, source: Source, options: LabeledReadOptions
) -> Evaluation:
    label_column = audited.snapshot.table_schema.label_column
    known = audited.artifact.header.classes
    read = read_labels(source, label_column, known, options.unlabeled, exact=options.exact_labels)
    scored_rows = np.flatnonzero(read.labels.is_valid())
    if len(scored_rows) == 0:
        raise InvalidInputError(f"The test file has no labels in a column {label_column!r}.")

    rows = from_source(audited.artifact, source, options)
    ids: list[str | None] = []
    model, twin, is_own_twin = [], [], True
    for part in predict(audited, caller, rows):
        ids += part.ids
        model.append(part.prediction.probabilities.argmax(axis=1))
        twin.append(part.prediction.baseline.argmax(axis=1))
        is_own_twin &= np.array_equal(part.prediction.probabilities, part.prediction.baseline)

    # Classes are numbered as the file has them. One that only the model predicts is -1.
    truth = read.labels.drop_null()
    classes = sorted(truth.unique().to_pylist())
    labels = pc.index_in(truth, value_set=truth.unique().sort()).to_numpy()
    renumbered = np.array([classes.index(name) if name in classes else -1 for name in known])
    ours, theirs = (np.concatenate(each)[scored_rows] for each in (model, twin))
    safety = (
        own_twin(renumbered[ours], labels, Holdout.separate(len(labels)))
        if is_own_twin
        else judge_on_test(renumbered[ours], renumbered[theirs], labels)
    )
    confusion: dict[str, dict[str, int]] = defaultdict(dict)
    for (true, predicted), count in sorted(Counter(zip(labels, ours, strict=True)).items()):
        confusion[classes[true]][known[predicted]] = count

    warnings = (
        rows.warnings
        + read.warnings
        + _caveats(audited, {ids[row] for row in scored_rows}, classes)
    )
    if skipped := read.labels.null_count:
        warnings.append(f"Rows without a label are not scored: {skipped:,}.")
    return Evaluation(
        **describe_safety(safety, classes).model_dump(),
        model=audited.model,
        version=audited.number,
        rows=len(labels),
        confusion=confusion,
        warnings=warnings,
    )


def _caveats(audited: AuditedVersion, ids: set[str | None], classes: list[str]) -> list[str]:
    n_labels = len(audited.artifact.kept_rows.labels)
    labeled = select(Sample.id).where(
        Sample.version_id == audited.version_id, Sample.rank <= n_labels
    )
    with audited.db.read() as session:
        seen = [row_id for row_id in session.scalars(labeled) if row_id in ids]
    caveats = []
    if seen:
        caveats.append(
            f"The version was trained on labels for {len(seen):,} of these ids, which flatters it: "
            f"{quote_some(seen)}."
        )
    if strangers := [name for name in classes if name not in audited.artifact.header.classes]:
        caveats.append(
            f"The version has no class {quote_some(strangers)}, so those rows are errors."
        )
    return caveats
