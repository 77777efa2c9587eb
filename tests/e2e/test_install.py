"""A copy installed outside the checkout, in a folder with an app.py. `make check-install`."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.api import ROOT
from tests.support.cluster import Cluster
from tests.support.manual import URL, script_of

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

IMPORT_AND_FIT = """
import json
from importlib.metadata import files

import safelabel
from safelabel import SafeLabelClassifier

rows = [[side * 10 + n / 10, n % 3] for n in range(20) for side in (0, 1)]
model = SafeLabelClassifier().fit(rows, ["low", "high"] * 4 + [None] * 32)
print(json.dumps({
    "file": safelabel.__file__,
    "labels": model.predict([[1, 1], [11, 1]]).tolist(),
    "installed": sorted({file.parts[0] for file in files("safelabel")}),
}))
"""


def run(*command):
    subprocess.run(command, check=True)


def dependencies(name, extras):
    for line in distribution(name).requires or ():
        wanted = Requirement(line)
        if not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in ("", *extras)):
            yield distribution(wanted.name)
            yield from dependencies(wanted.name, wanted.extras)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    # Only the dependencies that the package declares, but linked from here, as they are compiled.
    (packages,) = folder.glob("lib/*/site-packages")
    for each in dependencies("safelabel", set()):
        for top in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(each.locate_file(top))
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def source(request, tmp_path_factory):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    folder = tmp_path_factory.mktemp("built")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(environment, source):
    pip = environment / "bin" / "pip"
    run(pip, "uninstall", "--quiet", "--yes", "safelabel")
    run(pip, "install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt", source)
    return environment / "bin"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    """Python puts the working folder first on its path, for `-c` and for `-m`."""
    (tmp_path / "app.py").write_text("raise RuntimeError('the app.py of the user was imported')\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_one_package_imports_and_fits(environment, programs):
    seen = json.loads(subprocess.check_output([programs / "python", "-c", IMPORT_AND_FIT]))

    assert Path(seen["file"]).is_relative_to(environment)
    assert seen["labels"] == ["low", "high"]
    # `..` leads to the command in bin/.
    names = [name for name in seen["installed"] if name != ".." and ".dist-info" not in name]
    assert names == ["safelabel"]


@pytest.mark.parametrize("source", ["wheel"], indirect=True)
def test_the_walkthrough_runs(programs, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    cluster = Cluster(tmp_path, program=programs / "safelabel")
    try:
        api = cluster.serve()
        script = script_of(ROOT / "docs/guides/http.md").replace(URL, api.url)
        path = f"{programs}:{cluster.environment['PATH']}"
        shell = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=cluster.environment | {"PATH": path},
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
