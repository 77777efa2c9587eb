"""One job over real workers."""

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import func, select, text

from safelabel.learning.auto import recipe
from safelabel.model import preparation
from safelabel.service.db.tables import Step
from safelabel.service.jobs import training
from safelabel.service.jobs.training import EMBEDDING_SHARD_ROWS
from safelabel.service.jobs.workspace import Workspace
from safelabel.settings import Settings
from tests.support.api import ok, two_clusters
from tests.support.cluster import wait_until
from tests.support.working import run_entry


def shards(db):
    """How often each has been started, and whether it is done."""
    with db.read() as session:
        its = select(Step.turn, Step.done).where(Step.number > 0).order_by(Step.number)
        return [tuple(row) for row in session.execute(its)]


@pytest.mark.slow
def test_a_killed_worker_costs_one_shard_a_small_job_cuts_in_and_cancel_stops_the_rest(
    cluster, queueing_api, db
):
    encoder = {"text_encoder": Settings.model_fields["text_encoder"].default}
    api, n_shards = queueing_api, 12
    words = np.random.default_rng(0).choice(
        [*"abcdefghijklm"], (n_shards * EMBEDDING_SHARD_ROWS, 4)
    )
    table = pd.DataFrame({"text": list(map(" ".join, words))})
    table.loc[:19, "label"] = ["up", "down"] * 10
    api.create(table.to_parquet(), columns={"text": "text"})
    api.create(two_clusters(), "small")
    workers = [cluster.start("worker", **encoder) for _ in range(2)]
    job = ok(api.submit(method="auto"))

    def kill_one_if_both_have_a_shard():
        with db.write() as session:
            session.connection()  # The write lock keeps them from finishing meanwhile.
            if both := shards(db).count((1, False)) == 2:
                workers[0].kill()
        return both

    wait_until(kill_one_if_both_have_a_shard, "both workers have a shard")
    small = api.finish(ok(api.submit(dataset="small", model="small")))

    assert small["status"] == "succeeded"
    assert (0, False) in shards(db)
    wait_until(lambda: (2, True) in shards(db), "the lost shard is done again")
    assert sum(turn > 1 for turn, _ in shards(db)) == 1
    assert api.post(f"/v1/jobs/{job['id']}/cancel")["attempt"] == 1

    def nothing_is_left():
        with db.read() as session:
            entries = session.scalar(text("SELECT count(*) FROM workflow_status"))
            return not (entries or session.scalar(select(func.count(Step.id))))

    wait_until(nothing_is_left, "the shards have left the queue")
    assert workers[1].log.read_text().count("Attempt started") < n_shards


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgresql"])
def test_two_workers_score_one_job(cluster):
    api, n_rows = cluster.serve(workers=2, worker_timeout_seconds=30), 70_000
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=n_rows)})
    table.loc[:19, "label"] = np.where(table.x[:20] > 0, "up", "down")
    api.create(table.to_parquet())

    version = api.train(method="auto")

    samples = api.http.get(f"{version}/samples?format=csv").text.splitlines()[1:]
    assert len(set(samples)) == api.get(version)["rows"] == n_rows
    # The fit, two shards, and the step that saves.
    assert api.process.log.read_text().count("Attempt started") == 4


@pytest.mark.slow
def test_a_queue_full_of_small_jobs_leaves_a_large_one_its_share(
    cluster, queueing_api, db, settings, monkeypatch
):
    monkeypatch.setattr(training, "MOST_IN_ONE_GO", 20)
    monkeypatch.setattr(training, "SHARD_ROWS", 50)
    monkeypatch.setattr(recipe, "STUDENT_ROWS", 20)
    monkeypatch.setattr(preparation, "POOL", 20)
    api, x = queueing_api, np.random.default_rng(0).normal(size=150).tolist()
    api.create(
        [{"x": each, "label": str(each > 0) if at < 20 else None} for at, each in enumerate(x)]
    )
    api.create(two_clusters(), "small")
    large = ok(api.submit(method="auto"))
    run_entry(db, large, large["id"], Workspace(settings, db))
    assert len(shards(db)) == 3
    small = [ok(api.submit(dataset="small", model="small")) for _ in range(60)]

    cluster.start("worker")

    wait_until(lambda: api.get(f"/v1/jobs/{large['id']}")["version"], "the large job is done")
    statuses = [api.get(f"/v1/jobs/{job['id']}")["status"] for job in (small[0], small[-1])]
    assert statuses == ["succeeded", "queued"]
