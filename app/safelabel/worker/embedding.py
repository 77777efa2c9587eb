"""Embedding a large job's texts in shards. The vectors go where every fit looks for them first."""

from dataclasses import asdict

from safelabel.datasets.snapshot import Keys, Snapshot, load_at
from safelabel.jobs import steps
from safelabel.jobs.attempts import Attempt
from safelabel.jobs.dividing import shards_of
from safelabel.jobs.loading import texts_to_embed
from safelabel.learning.numerics.threads import no_report
from safelabel.sentences.encoder import EncoderId
from safelabel.worker.fitting import Reporter
from safelabel.worker.stages import EMBEDDED, EMBEDDING, held_job
from safelabel.worker.workspace import Workspace

SHARD_ROWS = 2_048
"""Seconds of short texts, and under a minute of paragraphs."""


def spread(attempt: Attempt, workspace: Workspace, snapshot: Snapshot, keys: Keys) -> bool:
    """Unless there is nothing to embed, or one shard would hold it all."""
    if len(keys.ids) <= SHARD_ROWS or not snapshot.table_schema.has_text:
        return False
    progress = Reporter(attempt).between(0, EMBEDDED)
    encoder, columns = texts_to_embed(attempt.db, snapshot, keys, workspace.sentences, progress)
    if encoder:
        task = {"encoder": asdict(encoder), "columns": columns}
        steps.add_shards(attempt, EMBEDDING, shards_of(attempt.db, snapshot, SHARD_ROWS))
        steps.hand_on(attempt, workspace.queue, EMBEDDING, lambda _: task)
    return encoder is not None


def encoder_used(attempt: Attempt) -> EncoderId | None:
    """By the shards before this step. This worker's own setting may name another."""
    return EncoderId(**steps.task_of(attempt)["encoder"]) if attempt.step_id else None


def embed_shard(attempt: Attempt, workspace: Workspace) -> None:
    (_, snapshot), (task, rows) = held_job(attempt), steps.read(attempt)
    values = load_at(attempt.db, snapshot, rows["source"].to_numpy())
    texts = [text for name in task["columns"] for text in values[name].drop_null().to_pylist()]
    workspace.sentences.embed_and_keep(EncoderId(**task["encoder"]), texts, no_report)
    steps.finish_shard(attempt, workspace.queue, EMBEDDING)
