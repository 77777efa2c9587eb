"""Other people's tools against a running service. `make check-clients`.

Each program in `programs/` runs where only its tool is installed, and prints what it got as JSON.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import NEW_WINES, ROOT, WINE, ok
from tests.support.cluster import Cluster
from tests.support.tickets import NEW_TICKETS, tickets

pytestmark = [pytest.mark.clients, pytest.mark.timeout(1200)]

PROGRAMS = Path(__file__).with_name("programs")
PYTHON_GENERATOR = "openapi-python-client==0.29.1"
TYPESCRIPT = ("openapi-typescript@7.13.0", "openapi-fetch@0.17.0", "typescript@5.9.3")
MLSERVER = "mlserver==1.7.0"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def printed(*command, **options):
    return json.loads(run(*command, **options).stdout)


def installed(folder, *packages):
    run(sys.executable, "-m", "venv", folder)
    # The pip that comes with Python 3.11 can give up on the dependencies of MLServer.
    run(folder / "bin" / "pip", "install", "--quiet", "--upgrade", "pip")
    run(folder / "bin" / "pip", "install", "--quiet", "--no-compile", *packages)
    return folder / "bin"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("service"))
    try:
        yield cluster.serve()
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("generator"), PYTHON_GENERATOR)


def assert_did_everything(service, name, seen):
    expected = service.predict(f"/v1/models/{name}/versions/1", NEW_WINES.read_bytes())
    labels = [row["label"] for row in expected]
    assert len(set(labels)) > 1
    assert seen["labels"] == dict.fromkeys(("rows", "file", "form", "tensors"), labels)
    assert seen["probabilities"] == [pytest.approx(row["probabilities"]) for row in expected]
    batches = service.get(f"/v1/datasets/{name}/batches")["items"]
    wines = len(WINE.read_text().splitlines()) - 1
    assert sorted(batch["labeled"] + batch["unlabeled"] for batch in batches) == [1, 2, wines]
    assert "'nothing'" in seen["refusal"]


@pytest.mark.parametrize("name", ["configured", "unconfigured"])
def test_a_generated_python_client(service, generator, tmp_path, name):
    (config,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/clients.md").read_text(), re.DOTALL
    )
    (tmp_path / "config.yaml").write_text(config)
    run(
        generator / "openapi-python-client",
        "generate",
        f"--url={service.url}/openapi.json",
        "--meta=none",
        *(["--config=config.yaml", "--fail-on-warning"] if name == "configured" else []),
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{generator}{os.pathsep}{os.environ['PATH']}"},
    )
    python = generator / "python"
    program, reader = (
        shutil.copy(PROGRAMS / file, tmp_path) for file in ("generated.py", "every_route.py")
    )

    mypy = (sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent")
    run(*mypy, f"--python-executable={python}", program, cwd=tmp_path)
    seen = printed(python, program, service.url, service.key, name, WINE, NEW_WINES)
    statuses = printed(python, reader, service.url, service.key, name)

    assert_did_everything(service, name, seen)
    assert len(statuses) > 30
    # The program above makes neither.
    absent = {"get_comparison", "get_spot_check"}
    assert {route for route, status in statuses.items() if status != 200} <= absent


def test_a_generated_typescript_client(service, require, tmp_path):
    npm = require(shutil.which("npm"), "Node.js is not installed (no `npm` found)")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run(npm, "install", "--no-audit", "--no-fund", *TYPESCRIPT, "@types/node@20", cwd=tmp_path)
    tools = tmp_path / "node_modules" / ".bin"
    shutil.copy(PROGRAMS / "generated.ts", tmp_path)

    generated = run(
        tools / "openapi-typescript", f"{service.url}/openapi.json", "-o", "api.d.ts", cwd=tmp_path
    )
    run(tools / "tsc", "--strict", "--module", "nodenext", "generated.ts", cwd=tmp_path)
    seen = printed(
        "node", "generated.js", service.url, service.key, "ts", WINE, NEW_WINES, cwd=tmp_path
    )

    assert generated.stderr == ""
    # Only `webhooks` and `$defs` are empty, and those are not indented.
    assert not re.search(r"^ .*Record<string, never>", (tmp_path / "api.d.ts").read_text(), re.M)
    assert_did_everything(service, "ts", seen)


def test_mlservers_codecs_make_the_round_trip(service, tmp_path):
    python = installed(tmp_path / "mlserver", MLSERVER) / "python"
    service.create(tickets(), "tickets")
    version = service.train(dataset="tickets", model="tickets")
    expected = ok(service.send(f"{version}/predict?precision=0.8", NEW_TICKETS))["predictions"]
    labels = [row["label"] for row in expected]
    chances = [pytest.approx(list(row["probabilities"].values())) for row in expected]

    seen = printed(
        python,
        PROGRAMS / "mlserver_codecs.py",
        f"{service.url}/v2/models/tickets",
        service.key,
        input=json.dumps(NEW_TICKETS),
    )

    assert len(set(labels)) == 3
    for row, wanted in zip(seen["frame"], expected, strict=True):
        by_class = {f"probability_{name}": p for name, p in wanted.pop("probabilities").items()}
        del wanted["id"]
        assert row == pytest.approx(wanted | by_class | {"warnings": " ".join(wanted["warnings"])})
    assert seen["labels"] == dict.fromkeys(("str", "np", "whole str"), labels)
    assert seen["probabilities"] == dict.fromkeys(("np", "whole np"), chances)
