"""The end of a training job: the samples are stored, and then the version is revealed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import select

from safelabel.db import blobs
from safelabel.db.lookup import among
from safelabel.jobs import steps
from safelabel.jobs.attempts import Attempt
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.models.artifact import Artifact
from safelabel.models.cache import LoadedVersion
from safelabel.models.publishing import Trained, new_draft, reveal, write_samples
from safelabel.models.ranking import ranked_with_rest
from safelabel.models.reference import Reference
from safelabel.models.report import with_unlabeled
from safelabel.models.schemas import VersionReport
from safelabel.models.stored import archive
from safelabel.models.tables import Sample, Version
from safelabel.promotions import service as promotions
from safelabel.promotions.contest import Contestant
from safelabel.worker.fitting import Reporter
from safelabel.worker.stages import SCORED, SCORING, held_job
from safelabel.worker.workspace import Workspace


def save(attempt: Attempt, workspace: Workspace, trained: Trained) -> None:
    """For a fit that has scored every row itself."""
    with attempt.db.write() as session:
        draft_id = new_draft(session, attempt, trained).id
    _write(attempt, draft_id, [trained.samples], len(trained.samples))
    _reveal(attempt, workspace, draft_id, trained.artifact, totals={})


def save_with_shards(attempt: Attempt, workspace: Workspace) -> None:
    """The draft knows only the rows that the fit scored, which this step was given."""
    db, (task, own) = attempt.db, steps.read(attempt)
    with db.write() as session:
        attempt.hold(session)
        draft = session.get_one(Version, task["draft"])
        report = VersionReport.model_validate(draft.report)
        reference = archive.read(Reference, draft.reference or b"")
    for samples in steps.results(attempt, SCORING):
        report, reference = with_unlabeled(report, samples), reference.with_unlabeled(samples)

    ranked = ranked_with_rest(own, steps.results(attempt, SCORING), report.rows)
    _write(attempt, draft.id, ranked, report.rows)

    artifact = workspace.draft_model(task["model"])
    artifact = replace(artifact, kept_rows=_ranked_anew(attempt, draft.id, artifact.kept_rows, own))
    totals = {
        "report": report.model_dump(mode="json"),
        "reference": bytes(archive.write(reference)),
    }
    _reveal(attempt, workspace, draft.id, artifact, totals)
    blobs.discard(db, [task["model"]])
    workspace.draft_model.cache_clear()


def _write(attempt: Attempt, draft_id: int, ranked: Iterable[pa.Table], n_rows: int) -> None:
    progress = Reporter(attempt).between(SCORED, 1)
    write_samples(attempt, draft_id, ranked, lambda stored: progress("saving", stored / n_rows))


def _ranked_anew(attempt: Attempt, draft_id: int, kept: KeptRows, own: pa.Table) -> KeptRows:
    ids = own["id"].take(kept.ranks - 1).to_pylist()
    stored = select(Sample.id, Sample.rank).filter_by(version_id=draft_id)
    with attempt.db.write() as session:
        attempt.hold(session)
        rank_of = {
            row: rank for part in among(session, stored, Sample.id, ids) for row, rank in part
        }
    return replace(kept, ranks=np.array([rank_of[row] for row in ids]))


def _reveal(
    attempt: Attempt,
    workspace: Workspace,
    draft_id: int,
    artifact: Artifact,
    totals: dict[str, Any],
) -> None:
    job, snapshot = held_job(attempt)
    challenger = Contestant(LoadedVersion(job.model, 0, artifact, workspace.sentences), snapshot)
    promote = promotions.prepare(attempt.db, workspace.models, job, challenger)
    reveal(attempt, draft_id, artifact, promote, totals)
