import time
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from alembic import command
from sqlalchemy import select, text, update

from safelabel.errors import SetupError
from safelabel.service.db import blobs, queries
from safelabel.service.db.engine import UNAVAILABLE
from safelabel.service.db.migrate import alembic_config
from safelabel.service.db.tables import Blob, now
from safelabel.service.startup import open_database
from safelabel.settings import Settings


@pytest.mark.both_databases
def test_the_migrations_make_the_tables_that_the_code_declares(db):
    config = alembic_config()
    with db.engine.begin() as connection:
        config.attributes["connection"] = connection
        command.check(config)


@pytest.mark.parametrize("database", ["postgresql"])
def test_a_transaction_that_the_server_ended_counts_as_an_outage(db):
    def freeze_inside_a_transaction():
        with db.write() as session:
            session.execute(text("SET idle_in_transaction_session_timeout = '10ms'"))
            time.sleep(0.5)
            session.execute(select(Blob.id))

    with pytest.raises(UNAVAILABLE):
        freeze_inside_a_transaction()

    with db.read() as session:
        assert session.scalars(select(Blob.id)).all() == []


@pytest.mark.parametrize("database", ["postgresql"])
def test_a_connection_lost_in_a_bulk_insert_counts_as_an_outage(db):
    insert = queries.prepare_insert(db, Blob, pa.table({"id": ["a"], "size": [0]}))

    def insert_on_a_dead_connection():
        with db.write() as session, db.read() as other:
            own = session.scalar(text("SELECT pg_backend_pid()"))
            other.execute(text(f"SELECT pg_terminate_backend({own}, 5000)"))
            insert(session)

    with pytest.raises(UNAVAILABLE):
        insert_on_a_dead_connection()


def test_a_database_from_a_newer_release_is_left_alone(db, settings):
    with db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(SetupError, match="newer safelabel"):
        open_database(settings, upgrade=True)


def test_a_worker_asks_for_the_migration_that_it_needs(tmp_path):
    with pytest.raises(SetupError, match="safelabel migrate"):
        open_database(Settings(home=tmp_path), upgrade=False)


def test_the_home_folder_may_have_any_name(tmp_path):
    home = tmp_path / "50% of données? #1"

    open_database(Settings(home=home), upgrade=True).close()

    assert [path.name for path in tmp_path.iterdir()] == [home.name]


@pytest.mark.both_databases
def test_a_blob_lasts_only_if_claimed(db):
    data = np.random.default_rng(0).bytes(blobs.CHUNK_BYTES * 2 + 1)
    with blobs.staged(db, data) as kept, blobs.staged(db, b"dropped"), db.write() as session:
        blobs.claim(session, kept)
        session.add(Blob(id="crashed", size=0))
        session.execute(update(Blob).values(created_at=now() - timedelta(days=1)))
        session.add(Blob(id="being written", size=0))

    blobs.sweep(db)

    assert blobs.read(db, kept) == data
    with db.read() as session:
        assert set(session.scalars(select(Blob.id))) == {kept, "being written"}
