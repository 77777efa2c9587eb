"""The service as a user meets it: real processes, the command line, and outside clients."""

import json
import re
import shlex
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton

from tests.support.api import NEW_WINES, WINE, ok
from tests.support.cluster import is_gone, wait_until

FLIPPED = {"w009", "w021", "w076", "w114", "w152", "w162"}


def output_of(cluster, api, *arguments):
    result = cluster.call(*arguments, url=api.url)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_predictions_and_weights_survive_kill_9(cluster):
    api = cluster.serve()
    api.create(WINE.read_bytes())
    version = api.train(method="l1")
    before = api.predict(version, NEW_WINES.read_bytes()), api.samples(version), api.get(version)
    descendants = api.process.children(recursive=True)

    api.process.kill()

    wait_until(lambda: all(map(is_gone, descendants)), "the worker and its child have ended")
    api = cluster.serve(workers=0)
    after = api.predict(version, NEW_WINES.read_bytes()), api.samples(version), api.get(version)
    assert after == before
    assert len(descendants) == 2
    assert len({sample["id"] for sample in before[1][:6]} & FLIPPED) >= 5


@pytest.mark.slow
def test_the_command_line_with_keys(cluster):
    (cluster.folder / "safelabel.py").write_text("raise SystemExit('shadowed')")
    key = cluster.run("keys", "create", "analyst").stdout.strip()
    api = cluster.serve()
    access = {"url": api.url, "api_key": key}

    trained = cluster.run("train", WINE, "--method=rls", "--param=gamma_a=0.5", **access)
    predicted = cluster.run("predict", "wine", NEW_WINES, **access)
    refused = cluster.run("train", WINE, "--label-column=cultivar", **access)
    datasets = ok(api.http.get("/v1/datasets", headers={"Authorization": f"Bearer {key}"}))
    cluster.run("keys", "revoke", "analyst")
    locked_out = cluster.run("predict", "wine", NEW_WINES, **access)

    assert "Verdict: no_evidence" in trained.stdout, trained.stderr
    assert len(set(re.findall(r"w\d{3}", trained.stdout)) & FLIPPED) >= 5
    assert re.search(r"w017\s+barolo", predicted.stdout)
    assert (refused.returncode, len(datasets["items"])) == (1, 1)
    assert "no labels in its label column, 'cultivar'" in refused.stderr
    assert (locked_out.returncode, "revoked" in locked_out.stderr) == (1, True)

    api.process.send_signal(signal.SIGTERM)
    assert api.process.wait(60) == 0
    log = [json.loads(line) for line in api.process.log.read_text().splitlines()]
    (submission,) = (line for line in log if line.get("status") == 202)
    assert (submission["caller"], len(submission["request_id"])) == ("analyst", 16)
    assert key not in api.process.log.read_text()


@pytest.mark.slow
def test_rows_leave_on_the_command_line(cluster):
    run = partial(output_of, cluster, api := cluster.serve())
    api.create(WINE.read_bytes(), "wine")
    api.train(dataset="wine")
    _, fitting = api.process.children(recursive=True)

    erased = run("datasets", "erase", "wine", "w009")

    assert re.search(r"Rows erased: 1\..*\bm\s+1\b", erased, re.DOTALL)
    wait_until(lambda: is_gone(fitting), "the process that held the row has ended")
    run("datasets", "export", "wine")
    assert set(pd.read_csv(WINE).id) - set(pd.read_csv(cluster.folder / "wine-rows.csv").id) == {
        "w009"
    }
    assert re.search(r"wine\s+171\s+59", run("datasets", "list"))
    assert re.search(r"1\s+wine\s+rls\s+172\s+1\b", run("models", "list", "m"))
    run("models", "export", "m")
    served = run("predict", "m", NEW_WINES)
    job, status = run("jobs", "list").split()[:2]
    assert status == "succeeded"
    for kind, name in (("jobs", job), ("models", "m"), ("datasets", "wine")):
        run(kind, "delete", name)
        assert api.everything(f"/v1/{kind}") == []
    assert run("predict", "m-v1.safelabel", NEW_WINES) == served


@pytest.mark.slow
def test_the_audit_loop_on_the_command_line(cluster):
    run = partial(output_of, cluster, api := cluster.serve())

    run("train", WINE, "--seed=7")
    assert "Predicted without its label: barolo" in run("why", "wine", "w009")
    run("review", "wine", "w009", "relabel", "barolo", "--note=[bold]checked")
    assert "w009" not in run("retrain", "wine")
    assert re.search(r"w009\s+(0\.[5-9]|1\.0)\d+\s+0\.000", run("compare", "wine", "1"))
    assert len(re.findall(r"w\d{3}", run("label-next", "wine", "--limit=3"))) == 3
    new = pd.read_csv(NEW_WINES).assign(label="barolo")
    pd.concat([pd.read_csv(WINE), new]).to_csv(cluster.folder / "test.csv", index=False)
    assert "on 6 labeled rows" in run("evaluate", "wine", "test.csv")
    assert "w017: barolo" in run("predict", "wine", NEW_WINES, "--explain")
    for kind in ("csv", "parquet", "json"):
        save = ("predict", "wine", NEW_WINES, "-o", f"answers.{kind}")
        strict = cluster.call(*save, "--precision=0.99", url=api.url)
        assert "do not support a precision of 0.99" in strict.stderr
        assert "Accepted: 0. Referred: 6." in strict.stdout
        assert "Accepted" not in run(*save)
    run("alias", "wine", "production")
    run("samples", "wine", "--version=production", "-o", "risks.csv")
    run("report", "wine")

    assert len(pd.read_csv(cluster.folder / "risks.csv")) == 172
    assert "[bold]checked" in (cluster.folder / "wine-v2-audit.html").read_text()
    assert api.get("/v1/models/wine/versions/2")["seed"] == 7

    choice = ("--method=rls,laprls", "--param=width=2", "--param=rls.width=1", "--folds=2")
    table = run("compare-methods", WINE, *choice)
    run(*shlex.split(table.partition("To train the best: safelabel")[2]))

    (comparison,) = api.get("/v1/comparisons")["items"]
    best, trained = comparison["findings"]["results"][0], api.get("/v1/models/wine/versions/3")
    assert comparison["params"] == {"rls": {"width": 1}, "laprls": {"width": 2}}
    assert re.search(rf"{best['method']}\s+{100 * best['accuracy']:.1f}\s.*best", table)
    assert re.search(r"laprls\s+rls\s.*(win|tie|loss)", table)
    assert trained["method"] == best["method"]
    assert trained["given_params"] == comparison["params"][best["method"]]


@pytest.mark.slow
def test_votes_groups_and_a_spot_check_on_the_command_line(cluster):
    api = cluster.serve()
    wines = pd.read_csv(WINE).assign(cellar=lambda wines: wines.index // 3)
    careful = wines[["id", "label"]].dropna().assign(annotator="careful")
    wines.drop(columns="label").to_csv(cluster.folder / "rows.csv", index=False)
    careful.to_csv(cluster.folder / "votes.csv", index=False)
    careful.assign(annotator="lazy", label="barolo").to_csv(
        cluster.folder / "more.csv", index=False
    )
    run = partial(output_of, cluster, api)

    trained = run("train", "rows.csv", "--annotations=votes.csv", "--group-column=cellar")
    assert re.search(r"look wrong \(probably \d+% to \d+%\)", trained)
    first_version = "/v1/models/rows/versions/1"
    for words, labeled in (("Flagged labels", True), ("Disputed predictions", False)):
        assert (
            f"{words}: {len(api.samples(first_version, labeled=labeled, flagged=True))}." in trained
        )
    assert "Recorded 60 votes" in run("annotate", "rows", "more.csv")
    run("retrain", "rows")
    reliability = dict(re.findall(r"(careful|lazy)\s+60\s+([\d.]+)", run("annotators", "rows")))
    assert float(reliability["careful"]) > 0.8 > 0.5 > float(reliability["lazy"])
    assert re.search(r"lazy\s+barolo", run("why", "rows", "w009"))
    assert api.get("/v1/models/rows/versions/2")["group_column"] == "cellar"

    first, second = re.findall(r"(w\d{3})\s+(\w+)", run("spot-check", "rows", "--size=2"))
    run("review", "rows", first[0], "confirm", first[1])
    progress = run("spot-check", "rows", "--size=2")
    assert "Reviewed: 1 of 2. Wrong: 0." in progress
    assert re.findall(r"w\d{3}", progress) == [second[0]]


def test_a_command_that_cannot_start_says_why_in_one_line(cluster):
    attempts = {
        "safelabel serve": cluster.run("train", WINE, url="127.0.0.1:1"),
        "SAFELABEL_DATABASE_URL": cluster.run("migrate", database_url="mysql://x"),
        "cannot be used": cluster.run(
            "migrate", database_url="postgresql://u:hunter2@127.0.0.1:1/x"
        ),
        "SAFELABEL_MAX_QUEUED_JOBS": cluster.run("migrate", max_queued_jobs="many"),
    }

    for named, attempt in attempts.items():
        (line,) = attempt.stderr.splitlines()
        assert (attempt.returncode, named in line, "hunter2" in line) == (1, True, False), line


@pytest.mark.slow
def test_tritons_client_drives_the_inference_routes(cluster):
    api = cluster.serve()
    wines = pd.read_csv(WINE).assign(cellar=lambda wines: np.where(wines.hue > 1, "süd", "nord"))
    api.create(wines.to_csv(index=False).encode())
    expected = api.predict(api.train(), wines.head(70).to_csv(index=False).encode())
    client = triton.InferenceServerClient(api.url.removeprefix("http://"))
    # It writes its own headers into the dictionary that it is given.
    key = partial(dict, Authorization=f"Bearer {api.key}")

    assert client.is_server_ready()
    assert client.is_model_ready("m", "1", headers=key())
    assert not client.is_model_ready("other", headers=key())
    for binary in (True, False):
        inputs = [
            triton.InferInput(tensor["name"], [70, 1], tensor["datatype"]).set_data_from_numpy(
                wines[[tensor["name"]]]
                .head(70)
                .to_numpy(float if tensor["datatype"] == "FP64" else object),
                binary_data=binary,
            )
            for tensor in client.get_model_metadata("m", headers=key())["inputs"]
        ]
        result = client.infer("m", inputs, headers=key())
        assert result.as_numpy("label").ravel().tolist() == [row["label"] for row in expected]
        chances = [list(row["probabilities"].values()) for row in expected]
        assert result.as_numpy("probabilities") == pytest.approx(np.array(chances))
    with pytest.raises(triton.InferenceServerException, match="'alcohol'"):
        client.infer("m", inputs[1:], headers=key())
