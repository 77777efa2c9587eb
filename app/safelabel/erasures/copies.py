"""The places outside a dataset's batches that may hold or quote its rows."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sqlalchemy import Select, delete, select, union
from sqlalchemy.orm import Session

from safelabel.datasets.snapshot import Snapshot, load_keys, load_values
from safelabel.datasets.tables import Batch, Dataset, Review
from safelabel.db.engine import Database
from safelabel.db.lookup import in_parts
from safelabel.erasures.traces import Traces, without_quotations
from safelabel.jobs.tables import ComparisonJob, Job, TrainingJob
from safelabel.models.tables import LoggedPrediction, Sample, Version
from safelabel.monitoring.feedback import FED_BACK
from safelabel.tabular.values import as_json_rows

_ENTRIES_AT_ONCE = 5_000
_TRAINED = union(
    select(Version.model, Version.dataset_id),
    # A deleted version leaves its log and its dataset.
    select(TrainingJob.model, TrainingJob.dataset_id).filter_by(status="succeeded"),
).subquery()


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
            job.findings = _without_traces(job.findings, traces)


def erase_all_from_jobs(session: Session, dataset_id: int) -> None:
    """Ended jobs outlive their dataset, and may quote any of it."""
    for job in session.scalars(select(Job).filter_by(dataset_id=dataset_id)):
        job.error = job.error and without_quotations(job.error)
        if isinstance(job, ComparisonJob) and job.findings:
            job.findings = job.findings | {"notes": []}


def erase_from_versions(session: Session, dataset_id: int, traces: Traces) -> None:
    """Hidden ones too, which may not have been swept yet."""
    ids = set(traces.ids)
    versions = select(Version).filter_by(dataset_id=dataset_id).with_for_update(key_share=True)
    for version in session.scalars(versions).all():
        for some in in_parts(ids):
            its = delete(Sample).where(Sample.version_id == version.id, Sample.id.in_(some))
            version.erased_rows += session.connection().execute(its).rowcount
        version.report = _without_traces(version.report, traces)
        if traces.classes:
            schema = _without_classes(version.snapshot["table_schema"], traces)
            version.snapshot = version.snapshot | {"table_schema": schema}
        if version.spot_check:
            version.spot_check = [row for row in version.spot_check if row not in ids]
        if version.discoveries:
            version.discoveries = [_without_members(each, ids) for each in version.discoveries]


def fed_back(db: Database, snapshot: Snapshot, ids: Collection[str]) -> set[str]:
    """The rows that came from a log, and whose entries had these rows' ids or values."""
    keys = load_keys(db, snapshot, with_excluded=True)
    logged = keys.only(np.flatnonzero(pc.starts_with(keys.ids, "log-")))
    if not len(logged.ids):
        return set()
    traces, found = Traces.find(db, snapshot, ids), set()
    for start in range(0, len(logged.ids), _ENTRIES_AT_ONCE):
        some = logged.only(np.arange(len(logged.ids))[start : start + _ENTRIES_AT_ONCE])
        rows = as_json_rows(load_values(db, snapshot, some))
        for row_id, row in zip(some.ids.to_pylist(), rows, strict=True):
            # The columns that the version did not read are empty.
            filled = {name: cell for name, cell in row.items() if cell is not None}
            fed = FED_BACK.fullmatch(row_id)
            if fed and (fed["id"] in ids if fed["id"] else traces.has_values(filled)):
                found.add(row_id)
    return found


def unnamed_in_log(db: Database, dataset_id: int, traces: Traces) -> Iterator[int]:
    """The numbers of entries that have one of the rows' values, but not its id."""
    entry, last = LoggedPrediction, 0
    fed = [int(found["number"]) for found in map(FED_BACK.fullmatch, traces.ids) if found]
    unnamed = select(entry.number, entry.details).where(entry.id.is_(None) | entry.number.in_(fed))
    unnamed = unnamed.where(entry.model.in_(models_of(dataset_id))).order_by(entry.number)
    while traces.rows:
        with db.read() as session:
            some = session.execute(unnamed.where(entry.number > last).limit(_ENTRIES_AT_ONCE))
            rows = {number: details["row"] for number, details in some}
        if not rows:
            return
        yield from (number for number, row in rows.items() if traces.has_values(row))
        last = max(rows)


def erase_from_log(session: Session, dataset_id: int, traces: Traces, unnamed: list[int]) -> None:
    its = delete(LoggedPrediction).where(LoggedPrediction.model.in_(models_of(dataset_id)))
    for ids in in_parts(traces.ids):
        session.connection().execute(its.where(LoggedPrediction.id.in_(ids)))
    for numbers in in_parts(unnamed):
        session.connection().execute(its.where(LoggedPrediction.number.in_(numbers)))


def models_of(dataset_id: int) -> Select[str]:
    """In another model's log, the same id may stand for someone else."""
    return select(_TRAINED.c.model).where(_TRAINED.c.dataset_id == dataset_id).correlate(None)


def related_datasets(db: Database, dataset: Snapshot) -> list[Snapshot]:
    """The others that its models were trained on, which may have the same rows."""
    own = dataset.dataset_id
    theirs = select(_TRAINED.c.dataset_id).where(_TRAINED.c.model.in_(models_of(own)))
    predecessor = select(Dataset.inherited_from).filter_by(id=own).correlate(None)
    is_related = Dataset.id.in_(theirs) | Dataset.id.in_(predecessor)
    related = select(Dataset).where(is_related | (Dataset.inherited_from == own), Dataset.id != own)
    with db.read() as session:
        return [Snapshot.of(each) for each in session.scalars(related.order_by(Dataset.id))]


def _without_classes(schema: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return schema | {"classes": [name for name in schema["classes"] if name not in traces.classes]}


def _without_traces(document: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return document | {"notes": list(map(traces.out_of_message, document["notes"]))}


def _without_members(discovery: dict[str, Any], ids: set[str]) -> dict[str, Any]:
    members = [row for row in discovery["ids"] if row not in ids]
    examples = [example for example in discovery["examples"] if example["id"] not in ids]
    return discovery | {"ids": members, "size": len(members), "examples": examples}
