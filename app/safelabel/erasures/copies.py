"""The places outside a dataset's batches that may hold or quote its rows."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from safelabel.datasets.tables import Batch, Dataset, Review
from safelabel.db.engine import Database
from safelabel.db.lookup import in_parts
from safelabel.erasures.traces import Traces
from safelabel.jobs.tables import ComparisonJob, Job
from safelabel.models.tables import LoggedPrediction, Sample, Version

_ENTRIES_AT_ONCE = 5_000


def erase_from_remarks(session: Session, dataset: Dataset, traces: Traces) -> None:
    """The list of classes, the warnings of batches, and the notes of other rows' reviews."""
    dataset.schema = _without_classes(dataset.schema, traces)
    for batch in session.scalars(select(Batch).filter_by(dataset_id=dataset.id)):
        batch.warnings = list(map(traces.out_of_message, batch.warnings))
    noted = select(Review).where(Review.dataset_id == dataset.id, Review.note.is_not(None))
    for review in session.scalars(noted):
        review.note = traces.out_of_note(str(review.note))


def erase_from_jobs(session: Session, dataset_id: int, traces: Traces) -> None:
    for job in session.scalars(select(Job).filter_by(dataset_id=dataset_id)):
        job.error = job.error and traces.out_of_message(job.error)
        if schema := job.snapshot.get("table_schema"):
            job.snapshot = job.snapshot | {"table_schema": _without_classes(schema, traces)}
        if isinstance(job, ComparisonJob) and job.findings:
            job.findings = _without_quotations(job.findings, traces)


def erase_from_versions(session: Session, dataset_id: int, traces: Traces) -> None:
    """Hidden ones too, which may not have been swept yet."""
    ids = set(traces.ids)
    versions = select(Version).filter_by(dataset_id=dataset_id).with_for_update(key_share=True)
    for version in session.scalars(versions).all():
        for some in in_parts(ids):
            its = delete(Sample).where(Sample.version_id == version.id, Sample.id.in_(some))
            version.erased_rows += session.connection().execute(its).rowcount
        version.report = _without_quotations(version.report, traces)
        if version.spot_check:
            version.spot_check = [row for row in version.spot_check if row not in ids]
        if version.discoveries:
            version.discoveries = [_without_members(each, ids) for each in version.discoveries]


def nameless_in_log(db: Database, dataset_id: int, traces: Traces) -> Iterator[int]:
    """The numbers of entries that came without an id, and have one of the rows' values."""

    @cache
    def erased(names: tuple[str, ...]) -> set[str]:
        return {json.dumps([row.get(name) for name in names]) for row in traces.rows}

    entry, last = LoggedPrediction, 0
    nameless = select(entry.number, entry.details).where(entry.id.is_(None))
    nameless = nameless.where(entry.model.in_(_models_of(dataset_id))).order_by(entry.number)
    while traces.rows:
        with db.read() as session:
            some = session.execute(nameless.where(entry.number > last).limit(_ENTRIES_AT_ONCE))
            rows = {number: details["row"] for number, details in some}
        if not rows:
            return
        for number, row in rows.items():
            if json.dumps(list(row.values())) in erased(tuple(row)):
                yield number
        last = max(rows)


def erase_from_log(session: Session, dataset_id: int, traces: Traces, nameless: list[int]) -> None:
    its = delete(LoggedPrediction).where(LoggedPrediction.model.in_(_models_of(dataset_id)))
    for ids in in_parts(traces.ids):
        session.connection().execute(its.where(LoggedPrediction.id.in_(ids)))
    for numbers in in_parts(nameless):
        session.connection().execute(its.where(LoggedPrediction.number.in_(numbers)))


def _models_of(dataset_id: int) -> Select[str]:
    """In another model's log, the same id may stand for someone else."""
    return select(Version.model).filter_by(dataset_id=dataset_id)


def _without_classes(schema: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return schema | {"classes": [name for name in schema["classes"] if name not in traces.classes]}


def _without_quotations(document: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return document | {"notes": list(map(traces.out_of_message, document["notes"]))}


def _without_members(discovery: dict[str, Any], ids: set[str]) -> dict[str, Any]:
    members = [row for row in discovery["ids"] if row not in ids]
    examples = [example for example in discovery["examples"] if example["id"] not in ids]
    return discovery | {"ids": members, "size": len(members), "examples": examples}
