"""Databases as other people set them up. Each works, or is refused at start-up in one line."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import pytest
from sqlalchemy import make_url, text

from safelabel.errors import SetupError
from safelabel.service.db.engine import Database
from safelabel.service.jobs import queue
from safelabel.service.startup import open_database
from safelabel.settings import Settings
from tests.support.postgres import execute, free_port

pytestmark = pytest.mark.parametrize("database", ["postgresql"])


def start(url, upgrade=True):
    """The name of the database that was opened."""
    with closing(open_database(Settings(database_url=url), upgrade=upgrade)) as db:
        return db.first(text("SELECT current_database()"), {})[0]


def refusal_of(url, upgrade=True):
    with pytest.raises(SetupError) as refused:
        start(url, upgrade)
    assert "\n" not in str(refused.value)
    return str(refused.value)


def new_user(database_url):
    execute(database_url, f"CREATE USER {(user := f'user_{uuid4().hex}')}")
    return user, make_url(database_url).set(username=user).render_as_string()


@pytest.mark.parametrize("revision", ["ae1027a6acf", "0001"])
def test_another_applications_alembic_version_is_left_to_it(database_url, revision):
    execute(database_url, f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")

    start(database_url)
    start(database_url, upgrade=False)

    assert execute(database_url, "SELECT * FROM alembic_version") == [(revision,)]


def test_another_applications_table_of_the_same_name_is_refused(database_url):
    execute(database_url, "CREATE TABLE jobs (title text)")

    assert '"jobs" already exists' in refusal_of(database_url)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_an_encoding_that_cannot_hold_all_text_is_refused(database, postgres, encoding):
    url = postgres.new_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0")

    assert f"encoding is {encoding}" in refusal_of(url)


def test_of_several_hosts_the_one_that_answers_is_used(database_url):
    url = make_url(database_url)
    down = f"127.0.0.1:{free_port()}"

    assert start(database_url.replace("@", f"@{down},")) == url.database
    message = refusal_of(f"postgresql://me:secret@{down},{down}/db")
    assert "127.0.0.1,127.0.0.1" in message
    assert "secret" not in message
    assert "must look like" in refusal_of(f"postgresql://{down},127.0.0.1:port/db")


def test_a_read_only_database_is_refused(database_url):
    start(database_url)

    url = f"{database_url}?options=-cdefault_transaction_read_only%3Don"
    assert "read-only" in refusal_of(url, upgrade=False)


def test_a_missing_privilege_is_named(database_url):
    user, url = new_user(database_url)
    assert "permission denied" in refusal_of(url)
    assert "search_path (absent)" in refusal_of(f"{url}?options=-csearch_path%3Dabsent")

    start(database_url)
    execute(database_url, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {user}")

    assert "SELECT on dbos." in refusal_of(url, upgrade=False)
    execute(database_url, f"GRANT ALL ON ALL TABLES IN SCHEMA dbos TO {user}")
    assert "permission denied for schema dbos" in refusal_of(url, upgrade=False)


def test_owning_one_schema_is_privilege_enough_and_processes_may_start_together(database_url):
    user, url = new_user(database_url)
    execute(database_url, f"CREATE SCHEMA AUTHORIZATION {user}")

    def migrate_the_queue(_):
        with closing(Database(Settings(database_url=url))) as db:
            queue.migrate(db)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrate_the_queue, range(3)))
    start(url)

    execute(database_url, f"GRANT CREATE ON DATABASE {make_url(url).database} TO {user}")
    start(url, upgrade=False)
