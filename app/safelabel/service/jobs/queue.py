"""The durable queue. This is the only module that knows it is DBOS."""

import time
from collections.abc import Callable

from dbos import (
    DBOS,
    DBOSClient,
    DBOSConfig,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    WorkflowSerializationFormat,
    WorkflowStatus,
)
from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate
from sqlalchemy import Connection, text
from sqlalchemy.orm import Session

from safelabel.service.db import catalog
from safelabel.service.db.engine import Database, postgresql_engine

FRONT = -1

_MAX_DELIVERIES = 3
"""How many workers may die on one entry before the queue gives it up."""

_APPLICATION = "safelabel"
_QUEUE = "training"
_WORKFLOW = "train"
# DBOS only resumes work that its own version began, which would strand jobs at an upgrade.
_VERSION = "1"
_GIVEN_UP = {
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": f"The worker running this job died {_MAX_DELIVERIES} times. "
    "If it ran out of memory, give workers more, or train on fewer rows.",
    "ERROR": "The worker failed while supervising this job. Its log has the cause. Submit again.",
}
_ENDED = ["SUCCESS", "CANCELLED", *_GIVEN_UP]
_REMOVED_AT_ONCE = 2_000

# Without parameters, or it would keep a snapshot, for which DBOS's indexes would wait for ever.
_TRY_LOCK = text(
    "SELECT pg_try_advisory_xact_lock(1526602431), "
    "set_config('idle_in_transaction_session_timeout', '0', true)"
)


def migrate(db: Database) -> None:
    if db.embedded:
        DBOS.migrate(db.url.render_as_string())
    elif not is_current(db):
        # DBOS.migrate takes no engine, and its lock and settings would stay in a pooler's sessions.
        with db.engine.begin() as lock:
            while not lock.scalar(_TRY_LOCK):
                time.sleep(0.2)
            ensure_dbos_schema(db.engine, schema := _schema(db))
            run_dbos_migrations(db.engine, schema, use_listen_notify=True)


def is_current(db: Database) -> bool:
    """On SQLite the queue's tables are migrated with ours, in the same file."""
    return db.embedded or not should_migrate(db.engine, _schema(db), use_listen_notify=True)


def require_privileges(connection: Connection) -> None:
    tables = ["workflow_status", "workflow_input", "operation_outputs", "queues"]
    catalog.require_privileges(connection, catalog.queue_schema(connection), tables)


class Producer:
    def __init__(self, db: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=db.engine,
            dbos_system_schema=_schema(db),
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def enqueue(self, session: Session, workflow_id: str, job_id: str, behind: int = 0) -> None:
        """It is committed with the caller's transaction, and waits for all less far `behind`.

        A job is 0 behind, and `FRONT` is the least.
        """
        options: EnqueueOptions = {
            "queue_name": _QUEUE,
            "workflow_name": _WORKFLOW,
            "workflow_id": workflow_id,
            "app_version": _VERSION,
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
            "priority": 1 + behind - FRONT,
        }
        self._client.enqueue_in_transaction(session, options, job_id)


class Consumer:
    """Calls `handle(job_id, workflow_id)` for one entry at a time, at least once for each.

    A process can have one consumer, and its `worker_id` must never have been used before.
    """

    def __init__(self, db: Database, worker_id: str, handle: Callable[[str, str], None]) -> None:
        config: DBOSConfig = {
            "name": _APPLICATION,
            "application_version": _VERSION,
            "executor_id": worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            # The queue polls anyway, and LISTEN does not work through a pooler.
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
        if db.embedded:
            config["system_database_url"] = db.url.render_as_string()
            config["sys_db_pool_size"] = 4
        else:
            config["system_database_engine"] = postgresql_engine(
                db.url, pool_size=4, max_overflow=0
            )
            config["dbos_system_schema"] = _schema(db)
        DBOS(config=config)
        self._worker_id = worker_id
        self._in_hand: list[str] = []

        @DBOS.step()
        def run_job(job_id: str, workflow_id: str) -> None:
            self._in_hand.append(workflow_id)
            try:
                handle(job_id, workflow_id)
            finally:
                self._in_hand.remove(workflow_id)

        @DBOS.workflow(
            name=_WORKFLOW,
            max_recovery_attempts=_MAX_DELIVERIES - 1,
            serialization_type=WorkflowSerializationFormat.PORTABLE,
        )
        def train(job_id: str) -> None:
            run_job(job_id, str(DBOS.workflow_id))

    def start(self) -> None:
        DBOS.launch()
        DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=0.1)

    def stop(self) -> None:
        """Take no more entries."""
        DBOS.destroy(workflow_completion_timeout_sec=5)

    def busy_workers(self) -> set[str]:
        return {entry.executor_id for entry in _entries(["PENDING"]) if entry.executor_id}

    def neglected(self) -> set[str]:
        """The entries that this worker has taken, but is not working on."""
        taken = (each for each in _entries(["PENDING"]) if each.executor_id == self._worker_id)
        return {entry.workflow_id for entry in taken} - set(self._in_hand)

    def take_back_from(self, worker_ids: set[str]) -> None:
        DBOS.recover_workflows(sorted(worker_ids))

    def given_up(self) -> dict[str, str]:
        """The entries that will not be delivered again, each with the reason."""
        return {entry.workflow_id: _GIVEN_UP[entry.status] for entry in _entries(list(_GIVEN_UP))}

    def lost(self, workflow_ids: list[str]) -> set[str]:
        """Those that are not in the queue, or that it takes for done."""
        known = _entries(["ENQUEUED", "PENDING", *_GIVEN_UP]) if workflow_ids else []
        return set(workflow_ids) - {entry.workflow_id for entry in known}

    def remove_unneeded(self, still_needed: Callable[[], list[str]]) -> None:
        """Some of the entries that have ended, or wait in vain. The next call takes more."""
        waiting, ended = (
            {entry.workflow_id for entry in _entries(status, _REMOVED_AT_ONCE)}
            for status in (["ENQUEUED"], _ENDED)
        )
        needed = set(still_needed()) if waiting or ended else set()
        # One may have been taken meanwhile, and DBOS cannot delete an entry that is running.
        if waiting - needed:
            DBOS.cancel_workflows(sorted(waiting - needed))
        if ended - needed:
            DBOS.delete_workflows(sorted(ended - needed))


def _entries(status: list[str], limit: int | None = None) -> list[WorkflowStatus]:
    return DBOS.list_workflows(
        name=_WORKFLOW,
        app_version=_VERSION,
        status=status,
        limit=limit,
        load_input=False,
        load_output=False,
    )


def _schema(db: Database) -> str:
    """SQLite has no schemas, and there DBOS ignores the name."""
    if db.embedded:
        return "dbos"
    with db.engine.connect() as connection:
        return catalog.queue_schema(connection)
