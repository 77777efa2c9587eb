"""Holding a version against a labeled test file, or against another version. Nothing is stored."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Select, exists, func, select, true
from sqlalchemy.orm import aliased

from safelabel.arrays import Bools
from safelabel.errors import InvalidInputError
from safelabel.learning.tasks.classification import Classification
from safelabel.model.inputs import from_source
from safelabel.model.report import describe_safety
from safelabel.schemas.audit import Change, Evaluation, Side, VersionDiff
from safelabel.schemas.common import Scope
from safelabel.service.access import Caller
from safelabel.service.audit.evidence import AuditedVersion
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Sample
from safelabel.service.models.aliases import TestedVersion
from safelabel.service.models.versions import find_version, present
from safelabel.tables.labels import read_labels
from safelabel.tables.names import quote_some
from safelabel.tables.options import LabeledReadOptions
from safelabel.tables.source import Source
from safelabel.tables.values import ValueReader

NOTABLE_RISK_CHANGE = 0.1


def evaluate(
    audited: AuditedVersion, caller: Caller, source: Source, options: LabeledReadOptions
) -> Evaluation:
    caller.require(Scope.PREDICT)
    label_column = audited.snapshot.table_schema.label_column
    known = audited.artifact.header.classes
    read = read_labels(source, label_column, known, options.unlabeled, exact=options.exact_labels)
    labeled = np.flatnonzero(read.labels.is_valid())
    if len(labeled) == 0:
        raise InvalidInputError(f"The test file has no labels in a column {label_column!r}.")

    rows = from_source(audited.artifact, source, options)
    ids: list[str | None] = []
    model, baseline, is_own_baseline = [], [], True
    for part in audited.answer(rows).scored:
        ids += part.ids
        model.append(audited.task.answer(part.prediction.probabilities))
        baseline.append(audited.task.answer(part.prediction.baseline))
        is_own_baseline &= np.array_equal(part.prediction.probabilities, part.prediction.baseline)

    labeled_ids = pa.array(ids, pa.string()).take(labeled)
    seen, caveats = _trained_on(
        audited, labeled_ids, _values(audited, source, options).take(labeled)
    )
    scored_rows = labeled[~seen]

    # Classes are numbered as the file has them. One that only the model predicts is -1.
    truth = read.labels.take(scored_rows)
    classes = sorted(truth.unique().to_pylist())
    task = Classification(tuple(classes))
    labels, renumbered = task.encode(truth), task.encode(pa.array(known))
    ours, theirs = (np.concatenate(each)[scored_rows] for each in (model, baseline))
    safety = task.judge_on_test(renumbered[ours], renumbered[theirs], labels)
    safety = safety.without_gain() if is_own_baseline else safety
    confusion: dict[str, dict[str, int]] = defaultdict(dict)
    for (actual, predicted), count in sorted(Counter(zip(labels, ours, strict=True)).items()):
        confusion[classes[actual]][known[predicted]] = count

    warnings = rows.warnings + read.warnings + caveats
    if strangers := [name for name in classes if name not in known]:
        warnings.append(
            f"The version has no class {quote_some(strangers)}, so those rows are errors."
        )
    if skipped := read.labels.null_count:
        warnings.append(f"Rows without a label are not scored: {skipped:,}.")
    return Evaluation(
        **describe_safety(safety, classes).model_dump(),
        model=audited.name,
        version=audited.number,
        rows=len(labels),
        left_out=seen.sum(),
        confusion=confusion,
        warnings=warnings,
    )


def _values(audited: AuditedVersion, source: Source, options: LabeledReadOptions) -> pa.Table:
    pipeline = audited.artifact.pipeline
    reader = ValueReader(source, pipeline.columns, pipeline.notation, options)
    return pa.concat_tables(reader.read(chunk) for chunk in source)


def _trained_on(
    audited: AuditedVersion, ids: pa.Array, values: pa.Table
) -> tuple[Bools, list[str]]:
    """Which test rows the version has the label of, and what to say of that."""
    trained = TestedVersion(audited, audited.snapshot).trained_labels(audited.db)
    seen, caveats = trained.include(ids, values), []
    if seen.all():
        raise InvalidInputError(
            f"Version {audited.number} was trained on every label of the test file "
            f"({len(seen):,} rows), so none is left to score it on. Send rows that it has not seen."
        )
    if seen.any():
        caveats.append(f"Rows that the version was trained on are left out: {seen.sum():,}.")
    if alike := ids.filter(trained.have_id(ids) & ~seen).to_pylist():
        caveats.append(
            f"{len(alike):,} scored rows have the id of a training label, but seem to be other "
            f"rows. If they are the same, they flatter the version: {quote_some(alike)}."
        )
    return seen, caveats


def diff_versions(
    db: Database, name: str, reference: str, base_reference: str, limit: int
) -> VersionDiff:
    before, after = aliased(Sample), aliased(Sample)
    relabeled = before.label.is_distinct_from(after.label)
    repredicted = before.predicted != after.predicted
    movement = func.abs(after.risk - before.risk)
    # Risk means another thing without a label, so a newly labeled row is left out.
    moved = (movement >= NOTABLE_RISK_CHANGE) & (before.label.is_(None) == after.label.is_(None))
    with db.read() as session:
        base, version = (find_version(session, name, r) for r in (base_reference, reference))

        def of_shared_rows(*columns: Any) -> Select[*tuple[Any, ...]]:
            pairs = select(*columns).join_from(after, before, before.id == after.id)
            return pairs.where(before.version_id == base.id, after.version_id == version.id)

        kinds = (true(), relabeled, repredicted, moved)
        counts = of_shared_rows(*(func.count().filter(kind) for kind in kinds))
        shared, labels_changed, predictions_changed, risks_changed = session.execute(counts).one()
        added, removed = (v.report["rows"] - v.erased_rows - shared for v in (version, base))
        kept = exists().where(after.version_id == version.id, after.id == before.id)
        gone = select(before.id).where(before.version_id == base.id, ~kept).order_by(before.rank)
        labels = of_shared_rows(after.id, before.label, after.label).where(relabeled)
        predictions = of_shared_rows(after.id, before.predicted, after.predicted).where(repredicted)
        risks = of_shared_rows(after.id, before.risk, after.risk).where(moved)

        def changes(query: Select[*tuple[Any, ...]]) -> list[Change[Any]]:
            rows = session.execute(query.order_by(after.rank).limit(limit))
            return [Change(id=row_id, before=old, after=new) for row_id, old, new in rows]

        return VersionDiff(
            model=name,
            base=Side.model_validate(present(session, base)),
            version=Side.model_validate(present(session, version)),
            shared_rows=shared,
            rows_added=added,
            rows_removed=removed,
            labels_changed=labels_changed,
            predictions_changed=predictions_changed,
            risks_changed=risks_changed,
            removed=session.scalars(gone.limit(min(limit, removed))).all(),
            labels=changes(labels) if labels_changed else [],
            predictions=changes(predictions),
            risks=changes(risks.order_by(movement.desc())),
        )
