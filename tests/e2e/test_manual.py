"""The manual's examples run as shown, its links lead somewhere, and nothing in it is stale."""

import os
import re
import runpy
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from safelabel.settings import Settings
from tests.support.api import ROOT
from tests.support.cluster import SAFELABEL, Cluster, wait_until
from tests.support.manual import Reader, script_of
from tests.support.postgres import find_programs, free_port

DOCS = ROOT / "docs"
DEPLOY = DOCS / "guides/deploy.md"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "examples/README.md"])
WITH_EXAMPLES = [ROOT / "README.md", DOCS / "tutorial.md", *sorted(DOCS.glob("guides/*.md"))]
MOST_READ = ("README", "tutorial", "rare-class", "http")


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    cluster = Cluster(folder := tmp_path_factory.mktemp("reader"))
    (folder / "examples").symlink_to(ROOT / "examples")
    cluster.environment["SAFELABEL_WORKER_TIMEOUT_SECONDS"] = ""
    api = cluster.serve(text_encoder=Settings.model_fields["text_encoder"].default)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAFELABEL_HOME", cluster.environment["SAFELABEL_HOME"])
        patch.chdir(folder)
        yield Reader(cluster, api.url)
    cluster.close()


def wording(output):
    """How its sentences begin, without their figures, and its tables' headings.

    Figures, and so the order of a table's rows, can differ on another processor.
    """
    lines = [line for line in output.splitlines() if line.strip() not in ("", "...")]
    kept = (
        line
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
        if "──" not in line and (line[0] != " " or "──" in following)
    )
    return [re.sub(r"-[0-9a-f]{8}\b|[-+]?\d[\d.,]*", "#", line).split()[:6] for line in kept]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem not in MOST_READ))
        for page in WITH_EXAMPLES
        if page != DEPLOY
    ],
)
def test_the_examples_run_and_say_what_the_page_shows(reader, page):
    for command, shown, real in reader.follow(page):
        assert wording(real)[: len(wording(shown))] == wording(shown), command


@pytest.mark.slow
def test_the_deployment_without_docker_starts_and_is_backed_up(cluster, postgres):
    script = re.sub(r"postgresql://\S+", f"'{postgres.new_database()}'", script_of(DEPLOY))
    path = os.pathsep.join(map(str, [SAFELABEL.parent, find_programs(), os.environ["PATH"]]))
    with (log := cluster.folder / "log").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", re.sub(r"(?<=[: ])8000\b", str(free_port()), script)],
            cwd=cluster.folder,
            env=cluster.environment | {"PATH": path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(120) == 0, log.read_text()
        wait_until(lambda: "Worker ready" in log.read_text(), "the worker is ready")
    finally:
        os.killpg(shell.pid, signal.SIGKILL)

    assert '{"status":"ok"}' in log.read_text()
    assert (cluster.folder / "safelabel.dump").stat().st_size > 10_000


@pytest.mark.slow
def test_make_serve_serves_the_page(tmp_path):
    cluster, port = Cluster(tmp_path, program="make"), free_port()
    try:
        make = cluster.start("serve", "-C", ROOT, f"ARGS=--port={port}")
        wait_until(lambda: "Worker ready" in make.log.read_text(), "it has started", seconds=600)
        assert httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).is_success
    finally:
        cluster.close()


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(DOCS / "generate.py")["pages"]()

    assert {path: path.read_text() for path in pages} == pages, "Run `make docs`."


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_index_has_every_page():
    broken, linked = [], set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / (path or page.name)).resolve()
            linked |= {target} if page in (DOCS / "README.md", ROOT / "CONTRIBUTING.md") else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {Path(path)}#{anchor}")

    assert broken == []
    assert set(DOCS.rglob("*.md")) - linked == {DOCS / "README.md"}
