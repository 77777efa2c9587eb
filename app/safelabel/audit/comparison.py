"""What changed between two versions of a model."""

from typing import Any

from sqlalchemy import Select, exists, func, select, true
from sqlalchemy.orm import aliased

from safelabel.audit.schemas import Change, Comparison, Side
from safelabel.db.engine import Database
from safelabel.models.service import find_version, present
from safelabel.models.tables import Sample

NOTABLE_RISK_CHANGE = 0.1


def compare(db: Database, name: str, reference: str, base_reference: str, limit: int) -> Comparison:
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

        return Comparison(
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
