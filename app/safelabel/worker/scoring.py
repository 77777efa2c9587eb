"""Scoring a large job's unlabeled rows in shards, with the model that its fit has stored."""

from functools import partial

import numpy as np
from sqlalchemy.orm import Session

from safelabel.datasets.snapshot import Snapshot, load_at
from safelabel.db import blobs
from safelabel.extra_encoder import TrainingExtras
from safelabel.jobs import steps
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.dividing import shards_of
from safelabel.jobs.loading import TrainingData
from safelabel.learning.contract import Streaming, TrainingSet
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.arrays import Ints
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.overflow import require_finite
from safelabel.learning.numerics.threads import no_report
from safelabel.models.publishing import Trained, new_draft
from safelabel.models.report import tabulate_unlabeled
from safelabel.models.stored import archive
from safelabel.worker.stages import SCORING, held_job
from safelabel.worker.workspace import Workspace

MOST_IN_ONE_GO = 20_000
"""Unlabeled rows. Scoring so many takes about as long as handing them on."""
SHARD_ROWS, TEXT_SHARD_ROWS = 65_536, 4_096
"""A few seconds' work, beside which the queue's tenth of a second is little."""
_SHARD_VALUES = 2**23


def rows_for_the_fit(data: TrainingData, streaming: Streaming | None, seed: int) -> Ints | None:
    """Those that it must score itself, or None if it may as well score all."""
    training = data.training
    if not streaming or len(training.unlabeled) <= MOST_IN_ONE_GO:
        return None
    weighted = streaming.weighted_rows(training, seed)
    return np.unique(np.r_[training.labeled, weighted, data.excerpt.unlabeled])


def spread(
    attempt: Attempt, workspace: Workspace, snapshot: Snapshot, trained: Trained, reuses_work: bool
) -> None:
    """Without `reuses_work` the shards keep out of the memo, which they would overrun."""
    db, artifact = attempt.db, trained.artifact
    size = TEXT_SHARD_ROWS if snapshot.table_schema.has_text else SHARD_ROWS
    size = min(size, 1 + _SHARD_VALUES // len(artifact.encoder.blocks))
    shards = shards_of(db, snapshot, size, except_at=trained.samples["source"].to_numpy())
    steps.add_shards(attempt, SCORING, shards)
    with blobs.staged(db, archive.write(artifact)) as blob_id:

        def task(session: Session) -> steps.Task:
            draft = new_draft(session, attempt, trained)
            draft.blob_id = blob_id
            blobs.claim(session, blob_id)
            return {"draft": draft.id, "model": blob_id, "reuses_work": reuses_work}

        steps.hand_on(attempt, workspace.queue, SCORING, task, carried=trained.samples)


def score_shard(attempt: Attempt, workspace: Workspace) -> None:
    (job, snapshot), (task, rows) = held_job(attempt), steps.read(attempt)
    artifact, streaming = workspace.draft_model(task["model"]), METHODS[job.method].streaming
    assert streaming
    values, no_labels = load_at(attempt.db, snapshot, rows["source"].to_numpy()), np.arange(0)
    embed = partial(workspace.sentences.embed_and_keep, report=no_report)
    unlabeled = TrainingSet(
        artifact.encoder.encode(values).features,
        artifact.encoder.blocks,
        no_labels,
        no_labels,
        extras=TrainingExtras.of(extra, values, embed)
        if (extra := artifact.extra_encoder)
        else None,
        memo=workspace.memo if task["reuses_work"] else Memo(),
    )
    prediction, residual = streaming.score(artifact.predictor, unlabeled)
    require_finite(prediction.probabilities, residual)
    samples = tabulate_unlabeled(rows, prediction, residual, artifact.header.classes)
    steps.finish_shard(attempt, workspace.queue, SCORING, samples)
