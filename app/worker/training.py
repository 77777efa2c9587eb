"""One attempt at a job: load the rows, fit, and store the version."""

import time
from contextlib import suppress

import numpy as np
from threadpoolctl import threadpool_limits

from app.datasets.snapshot import Snapshot
from app.datasets.training import load_training_data
from app.db.engine import UNAVAILABLE
from app.errors import InvalidInputError
from app.jobs.attempts import Attempt
from app.learning.audit.atlas import Atlas
from app.learning.contract import Fit
from app.learning.methods import METHODS
from app.models.artifact import FORMAT, Artifact, Header
from app.models.publishing import publish
from app.models.report import describe_version, rank_rows, tabulate_samples
from app.models.service import notes_on_succession

_LOADED, _FITTED = 0.05, 0.9
_REPORT_EVERY_SECONDS = 0.25
_ONE_THREAD_ROWS = 600
"""On small matrices threads gain nothing, and on a busy machine they wait long for each other."""


def train(attempt: Attempt) -> None:
    report = _Reporter(attempt)
    with attempt.db.write() as session:
        job = attempt.hold(session)
        snapshot = Snapshot.model_validate(job.snapshot)
    method = METHODS[job.method]

    report("loading", 0)
    params = method.params.model_validate(job.params)
    data = load_training_data(attempt.db, snapshot, job.seed, params.scaling)
    data.notes.extend(notes_on_succession(attempt.db, job))
    with threadpool_limits(1 if len(data.keys.ids) <= _ONE_THREAD_ROWS else None):
        fit = method.fit(
            data.training,
            params,
            job.seed,
            lambda stage, done: report(stage, _LOADED + (_FITTED - _LOADED) * done),
        )
    _require_finite(fit)

    schema = snapshot.table_schema
    columns = tuple(column.name for column in schema.columns)
    header = Header(FORMAT, method.name, tuple(data.classes), schema.id_column, columns)
    ranks = rank_rows(fit, data.training)
    publish(
        attempt,
        Artifact(
            header, data.encoder, fit.predictor, Atlas.of(fit, data.training, ranks, job.seed)
        ),
        describe_version(fit, data, snapshot, job),
        tabulate_samples(fit, data, ranks),
        lambda done: report("saving", _FITTED + (1 - _FITTED) * done),
    )


def _require_finite(fit: Fit) -> None:
    shown = (fit.prediction.probabilities, fit.residual, fit.audit.risk, fit.convergence.objective)
    if not all(np.isfinite(values).all() for values in shown):
        raise InvalidInputError(
            "The fit overflowed. Leave `scaling` at `auto`, or use less extreme parameters."
        )


class _Reporter:
    """Writes progress a few times a second at most, and never backwards."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._stage, self._done, self._written_at = "", 0.0, 0.0

    def __call__(self, stage: str, done: float) -> None:
        if stage == self._stage and time.monotonic() - self._written_at < _REPORT_EVERY_SECONDS:
            return
        self._stage, self._done = stage, max(self._done, done)
        # A database restart is no reason to throw away a long fit.
        with suppress(*UNAVAILABLE):
            self._attempt.report(stage, round(self._done, 3))
        self._written_at = time.monotonic()
