"""The key that `serve` keeps in the home folder: who can read it, and where it is sent."""

import os
import pty
import re
import sqlite3
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from safelabel import Client, home
from safelabel.errors import ServiceError
from safelabel.schemas.common import Scope
from safelabel.service import access
from safelabel.service.startup import open_database
from safelabel.settings import Settings
from tests.support.api import refusal
from tests.support.cluster import SAFELABEL, wait_until
from tests.support.receiver import Receiver


def open_to_others(folder):
    return [file.name for file in folder.iterdir() if file.stat().st_mode & 0o077]


def key_sent(receiver, url=None, client=None, **options):
    """What a request by a new client, or by the one given, brought to the receiver."""
    client = client or Client(url, retries=0, **options)
    with suppress(ServiceError):
        client.metrics()
    return receiver.calls.pop()[1].get("Authorization")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    folder.chmod(0o755)
    monkeypatch.setenv("SAFELABEL_HOME", str(folder))
    return folder


@pytest.fixture
def kept(folder):
    (folder / "key").write_text("sl_kept\n")
    return "Bearer sl_kept"


def test_by_default_only_the_owner_gets_in_and_a_dead_serves_port_gets_no_key(cluster, folder):
    api = cluster.serve(workers=0)
    client = Client(retries=0)

    client.create_dataset("mine")
    keyless = httpx.get(f"{api.url}/v1/datasets", trust_env=False)

    assert str(folder / "key") in refusal(keyless, 401)
    assert {"key", "reserve", "safelabel.db-wal"} < {file.name for file in folder.iterdir()}
    assert open_to_others(folder) == []

    api.process.kill()
    api.process.wait()
    with Receiver(httpx.URL(api.url).port) as squatter:
        assert key_sent(squatter, client=client) is key_sent(squatter, api.url) is None


def test_a_terminal_gets_a_link_that_works_once_and_a_stopping_serve_withdraws(cluster, folder):
    screen, terminal = pty.openpty()
    command = [SAFELABEL, "serve", "--port=0", "--workers=0"]
    with (
        subprocess.Popen(command, env=cluster.environment, stdout=terminal) as serve,
        closing(os.fdopen(screen, "rb", 0)) as output,
    ):
        os.close(terminal)
        try:
            url, code = next(
                found.groups()
                for line in output
                if (found := re.search(r"(http://\S+)/#/key\?code=(\S+)", line.decode()))
            )
            http = httpx.Client(base_url=url, trust_env=False, timeout=60)
            wrong, first, again = (
                http.post("/sign-in", json={"code": each}) for each in ("é", code, code)
            )
            key = home.read_key(folder)
            assert (wrong.status_code, first.json(), again.status_code) == (401, {"key": key}, 401)

            def body():
                yield b"{"
                serve.terminate()
                # This request keeps the process alive, though its port is free for others.
                wait_until(lambda: not home.addresses(folder), "it has withdrawn", 20)
                yield b'"name": "d"}'

            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
            assert http.post("/v1/datasets", content=body(), headers=headers).status_code == 201
            assert serve.wait(60) == 0
        finally:
            serve.kill()
    assert [file.name for file in folder.iterdir() if "-" in file.stem] == []


def test_the_key_goes_only_to_a_recorded_address(folder, kept, receiver, monkeypatch):
    port = receiver.server_port
    with Receiver() as second, Receiver() as other:
        monkeypatch.setenv("HTTP_PROXY", f"http://{other.host}")
        monkeypatch.setenv("NO_PROXY", "")
        receiver.status, receiver.headers = 307, {"Location": f"http://{other.host}/"}
        with (
            home.recording(folder, f"http://{receiver.host}"),
            home.recording(folder, f"http://{second.host}"),
        ):
            assert key_sent(receiver, receiver.host) == key_sent(second, second.host) == kept
            assert key_sent(receiver, f"localhost:{port}") == kept
            assert key_sent(receiver, receiver.host, api_key="sl_given") == "Bearer sl_given"
            assert other.calls == []
            assert key_sent(other, other.host) is None
        assert key_sent(receiver, receiver.host) is None


def test_localhost_means_the_recorded_address_and_not_its_namesake(folder, kept, receiver):
    port = receiver.server_port
    with Receiver(port, "127.0.0.2") as ours, home.recording(folder, f"http://{ours.host}"):
        assert key_sent(ours, f"localhost:{port}") == kept
        assert key_sent(receiver, receiver.host) is None


def test_files_of_another_user_count_for_nothing(folder, kept, receiver, db, monkeypatch):
    with home.recording(folder, f"http://{receiver.host}"):
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)

        assert (home.addresses(folder), home.read_key(folder)) == ([], None)
        with pytest.raises(PermissionError, match="another user"):
            access.owners_key(db, folder)


@pytest.mark.both_databases
def test_serves_share_one_key_until_it_is_revoked(api, db, settings):
    access.create(db, "owner-2", [Scope.READ])
    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(lambda _: access.owners_key(db, settings.home), range(4)))

    access.revoke(db, "owner")
    refused = api.http.get("/v1/jobs", headers={"Authorization": f"Bearer {first}"})
    second = access.owners_key(db, settings.home)

    assert str(settings.home / "key") in refusal(refused, 401)
    assert (access.authenticate(db, first), access.authenticate(db, second).name) == (
        None,
        "owner-3",
    )
    assert home.read_key(settings.home) == second


def test_an_open_home_keeps_its_mode_and_its_old_files_become_private(folder):
    with closing(sqlite3.connect(folder / "safelabel.db")) as earlier:
        earlier.executescript("PRAGMA journal_mode = WAL; CREATE TABLE kept (x)")
        for name in ("reserve", "key"):
            (folder / name).touch()
        for file in folder.iterdir():
            file.chmod(0o644)
        assert len(open_to_others(folder)) == 5

        with closing(open_database(Settings(home=folder), upgrade=True)) as db:
            access.owners_key(db, folder)

        assert open_to_others(folder) == []
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755
