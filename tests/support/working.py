"""Doing a worker's part in the test's own process, one queue entry at a time."""

from safelabel.model.preparation import prepare
from safelabel.service.datasets.catalog import snapshot_of
from safelabel.service.datasets.snapshot import load_keys
from safelabel.service.jobs import attempts
from safelabel.service.jobs.admission import table_of
from safelabel.service.jobs.child import WORK


def entries_of(db, job):
    return [entry for entry in attempts.active_workflows(db) if entry.startswith(job["id"])]


def run_entry(db, job, entry, workspace):
    """Give the kind of work that it was."""
    attempt = attempts.begin(db, job["id"], entry)
    WORK[kind := attempt.kind()](attempt, workspace)
    return kind


def prepared(db, **options):
    """Dataset `d` as a job would hand it to a method."""
    snapshot = snapshot_of(db, "d")
    return prepare(table_of(db, snapshot, load_keys(db, snapshot)), 0, "auto", **options)
