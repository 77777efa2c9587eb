"""A full disk is named, spares reads and predictions, and is got over without a restart.

Tests may not mount a small disk, so each brings about the same errors in another way.
"""

import resource
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from safelabel.service.jobs import attempts, child
from safelabel.service.jobs.workspace import Workspace
from safelabel.settings import MEGABYTE
from tests.support.api import ok, refusal, two_clusters
from tests.support.postgres import execute

ROWS = two_clusters(columns=40)


class SmallDisk:
    """Reports the space that a disk would have if it held only this folder and `taken` bytes."""

    def __init__(self, folder, size):
        self.folder, self.size, self.taken = folder, size, 0
        self._usage = shutil.disk_usage

    def usage(self, path):
        usage = self._usage(path)
        return usage._replace(total=self.size, free=self.free) if path == self.folder else usage

    @property
    def free(self):
        return self.size - self.taken - sum(file.stat().st_size for file in self.folder.iterdir())


@pytest.fixture
def disk(settings, monkeypatch):
    disk = SmallDisk(settings.home, 200 * MEGABYTE)
    monkeypatch.setattr(shutil, "disk_usage", disk.usage)
    return disk


@contextmanager
def filled(disk, db):
    if db.embedded:
        db.keep_reserve()
        disk.taken = disk.free
        yield
        disk.taken = 0
        return
    url = db.url.set(drivername="postgresql").render_as_string()
    execute(
        url,
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room BEFORE INSERT ON blob_chunks EXECUTE FUNCTION no_room();
        CREATE TRIGGER no_room BEFORE INSERT ON advised_rows EXECUTE FUNCTION no_room()""",
    )
    yield
    execute(url, "DROP FUNCTION no_room CASCADE")


def noise(megabytes):
    table = pd.DataFrame(np.random.default_rng(0).random((megabytes * MEGABYTE // 80, 10)))
    return table.add_prefix("x").to_parquet()


def state(api):
    full = [key[1] for key, value in api.metrics().items() if key[0].endswith("_full") and value]
    return api.get("/health/ready")["status"], full


@pytest.mark.both_databases
def test_a_full_database_refuses_only_what_would_grow_it(disk, api, db, settings):
    api.create(ROWS)
    api.create(name="more")
    version, job, table = api.train(), ok(api.submit()), noise(1)

    with filled(disk, db):
        assert "database's disk is full" in refusal(api.upload(table, "more"), 507)
        assert state(api) == ("disk_full", ["database"])
        assert len(api.predict(version, ROWS)) == api.get("/v1/datasets/d")["rows"]
        assert api.get(f"{version}/label-next")["items"]
        outcome = child._run(attempts.begin(db, job["id"], job["id"]), Workspace(settings, db))
        assert (outcome.kind, "disk is full" in outcome.reason) == ("failed", True)

    assert state(api) == ("ok", [])
    ok(api.upload(table, "more"))
    assert api.get("/v1/datasets/more")["batches"] == 1


def test_deleting_on_a_full_disk_makes_room_and_stays_within_the_reserve(disk, api, db):
    api.create(noise(12), name="old")
    api.create(name="new")

    with filled(disk, db):
        refusal(api.upload(noise(2), "new"), 507)
        ok(api.http.delete("/v1/datasets/old"))

        assert state(api) == ("ok", [])
        ok(api.upload(noise(2), "new"))
        assert disk.free > 24 * MEGABYTE


@pytest.mark.parametrize("as_form", [False, True])
def test_a_full_temporary_folder_is_not_blamed_on_the_file(api, as_form):
    api.create()
    table, limits = noise(2), resource.getrlimit(resource.RLIMIT_FSIZE)
    body = {"files": {"file": table}} if as_form else {"content": table}

    resource.setrlimit(resource.RLIMIT_FSIZE, (MEGABYTE, limits[1]))
    try:
        answer = api.http.post("/v1/datasets/d/batches", **body)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "temporary folder is full" in refusal(answer, 507)
    ok(api.http.post("/v1/datasets/d/batches", **body))
