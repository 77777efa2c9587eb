"""Doing a worker's part in the test's own process, one queue entry at a time."""

from safelabel.service.jobs import attempts
from safelabel.service.jobs.child import WORK


def entries_of(db, job):
    return [entry for entry in attempts.active_workflows(db) if entry.startswith(job["id"])]


def run_entry(db, job, entry, workspace):
    """Give the kind of work that it was."""
    attempt = attempts.begin(db, job["id"], entry)
    WORK[kind := attempt.kind()](attempt, workspace)
    return kind
