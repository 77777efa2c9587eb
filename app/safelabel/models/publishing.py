"""Storing a version: many short transactions out of sight, then one that reveals it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from sqlalchemy import func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from safelabel.db import blobs, bulk
from safelabel.db.base import now
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.tables import TrainingJob
from safelabel.models.artifact import Artifact
from safelabel.models.discoveries.schemas import Discovery
from safelabel.models.reference import Reference
from safelabel.models.schemas import VersionReport
from safelabel.models.stored import archive
from safelabel.models.tables import ModelLine, Sample, Version


@dataclass(frozen=True)
class Trained:
    """All that a version stores."""

    artifact: Artifact
    report: VersionReport
    samples: pa.Table
    annotators: list[dict[str, Any]]
    discoveries: list[Discovery]
    reference: Reference


def new_draft(session: Session, attempt: Attempt, trained: Trained) -> Version:
    job = attempt.hold_as(session, TrainingJob)
    dialect = sqlite if attempt.db.embedded else postgresql
    session.execute(dialect.insert(ModelLine).values(name=job.model).on_conflict_do_nothing())
    draft = Version(
        model=job.model,
        job_id=job.id,
        attempt=job.attempt,
        dataset_id=job.dataset_id,
        last_position=job.last_position,
        labeled=trained.report.labeled,
        snapshot=job.snapshot,
        report=trained.report.model_dump(mode="json"),
        annotators=trained.annotators,
        discoveries=[each.model_dump(mode="json") for each in trained.discoveries],
        reference=bytes(archive.write(trained.reference)),
    )
    session.add(draft)
    session.flush()
    return draft


def write_samples(
    attempt: Attempt, draft_id: int, ranked: Iterable[pa.Table], report: Callable[[int], None]
) -> None:
    """From where an earlier turn left off. `report` is told how many are stored."""
    db, passed = attempt.db, 0
    with db.read() as session:
        stored = session.scalar(select(func.max(Sample.rank)).filter_by(version_id=draft_id)) or 0
    for samples in ranked:
        for start in range(max(stored - passed, 0), len(samples), bulk.ROWS_PER_TRANSACTION):
            report(passed + start)
            some = samples.slice(start, bulk.ROWS_PER_TRANSACTION)
            some = some.append_column("version_id", pa.repeat(draft_id, len(some)))
            insert = bulk.prepare_insert(db, Sample, some)
            with db.write() as session:
                attempt.hold(session)
                insert(session)
        passed += len(samples)
    if passed > bulk.ROWS_PER_TRANSACTION:
        bulk.refresh_statistics(db, Sample)


def reveal(
    attempt: Attempt,
    draft_id: int,
    artifact: Artifact,
    on_reveal: Callable[[Session, TrainingJob], None],
    amended: dict[str, Any],
) -> None:
    """Make the version and end its job together, so that a job yields one whole model or none."""
    db = attempt.db
    with blobs.staged(db, archive.write(artifact)) as blob_id, db.write() as session:
        job = attempt.hold_as(session, TrainingJob)
        line = session.scalars(select(ModelLine).filter_by(name=job.model).with_for_update()).one()
        line.last_number += 1
        if scored_with := session.scalar(select(Version.blob_id).filter_by(id=draft_id)):
            blobs.release(session, [scored_with])
        final = amended | {"number": line.last_number, "blob_id": blob_id, "created_at": now()}
        session.execute(update(Version).filter_by(id=draft_id).values(final))
        blobs.claim(session, blob_id)
        job.version, job.progress = line.last_number, 1
        on_reveal(session, job)
        job.finish("succeeded")
