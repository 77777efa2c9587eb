"""One real service and one browser, which all tests of the page share."""

import itertools
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from safelabel.service.db.engine import Database
from safelabel.settings import Settings
from tests.support.cluster import Cluster

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)
pytest.register_assert_rewrite("tests.page.checks")

_numbers = itertools.count(1)


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("page"))
    yield cluster
    cluster.close()


@pytest.fixture(scope="package")
def service(shared_cluster):
    """It asks for no key, so that a test's page need not sign in first."""
    return shared_cluster.serve(auth="loopback", worker_timeout_seconds=60)


@pytest.fixture
def service_db(shared_cluster, service):
    with closing(Database(Settings(home=shared_cluster.folder / "home"))) as db:
        yield db


# Not for the whole session, since Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(request, require, playwright):
    if request.config.getoption("firefox"):
        program = shutil.which("firefox") or shutil.which("firefox-esr")
        firefox = require(program, "Firefox is not installed")
        # This channel drives an ordinary Firefox, through WebDriver BiDi.
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
    else:
        chromium = request.getfixturevalue("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
    yield browser
    browser.close()


@pytest.fixture
def new_page(browser, service):
    """Open a page in a profile of its own. Any fault fails the test, as does a blocked request."""
    contexts, faults = [], []

    def new_page(url=service.url, **options):
        def check_message(message):
            # Chromium logs every refusal by the API, which is the page's to handle.
            is_refusal = "/v1/" in message.location["url"] and "Failed to load" in message.text
            if message.type == "error" and not is_refusal:
                faults.append(message.text)

        options = {"viewport": {"width": 1280, "height": 900}, **options}
        contexts.append(context := browser.new_context(base_url=url, **options))
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda fault: faults.append(fault.error.stack))
        context.on("console", check_message)
        return context.new_page()

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def name():
    """For a dataset or model of the test's own."""
    return f"own{next(_numbers)}"
