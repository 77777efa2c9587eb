"""The README's walk-through, on a copy installed outside the checkout. `make check-install`."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.api import ROOT
from tests.support.cluster import Cluster

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


def run(*command):
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(params=["wheel", "git"])
def source(request, tmp_path):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    return next(tmp_path.glob("*.whl"))


def walkthrough():
    section = (ROOT / "README.md").read_text().split("## Walk-through")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))


def test_the_walkthrough_runs(programs, source, tmp_path):
    run(programs / "pip", "uninstall", "--quiet", "--yes", "safelabel")
    run(
        programs / "pip",
        "install",
        "--quiet",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        source,
    )
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    cluster = Cluster(tmp_path, program=programs / "safelabel")
    try:
        api = cluster.serve()
        script = walkthrough().replace("http://127.0.0.1:8000", api.url)
        path = f"{programs}:{cluster.environment['PATH']}"
        shell = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=cluster.environment | {"PATH": path, "SAFELABEL_URL": api.url},
            capture_output=True,
            text=True,
        )
        statuses = {job["status"] for job in api.get("/v1/jobs")["items"]}
        page = api.http.get("/")
    finally:
        cluster.close()

    assert shell.returncode == 0, shell.stderr
    log = [json.loads(line) for line in api.process.log.read_text().splitlines()]
    assert [line for line in log if line.get("status", 200) >= 400] == []
    assert (statuses, page.status_code) == ({"succeeded"}, 200)
    assert '"id":"w017","label":"barolo"' in shell.stdout
