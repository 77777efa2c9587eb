"""The service under a path prefix behind real nginx, set up as the docs say."""

import re
import socket
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import ROOT, Api, ok, refusal, two_clusters
from tests.support.cluster import Cluster
from tests.support.daemons import nginx

RECIPE = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/guides/deploy.md").read_text(), re.DOTALL)[
    1
]
BARE_AND_STRIPPING = "location /safelabel/ { proxy_pass http://127.0.0.1:8000/; }"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("proxied"))) as cluster:
        service = cluster.serve(workers=0, path_prefix="/safelabel", keep_alive_seconds=1)
        service.create(two_clusters(), name="proxied")
        service.cluster = cluster
        yield service


@pytest.fixture(scope="module", params=[RECIPE, BARE_AND_STRIPPING], ids=["recipe", "bare"])
def url(request, service, daemon):
    locations = request.param.replace("http://127.0.0.1:8000", service.url)
    with nginx(daemon("nginx"), locations) as origin:
        yield f"{origin}/safelabel"


@pytest.fixture
def api(service, url):
    with httpx.Client(base_url=url, headers=service.http.headers, trust_env=False) as http:
        yield Api(http)


def test_the_proxys_clients_need_a_key(service, api):
    assert api.get("/v1/datasets/proxied")["rows"] == 40

    del api.http.headers["Authorization"]

    refusal(api.http.get("/v1/datasets/proxied"), 401)
    assert "API key" in api.http.get("/v2/models/m").json()["error"]
    assert api.http.head("/health/ready").status_code == 200
    assert "Requests need an API key" in service.process.log.read_text()


def test_redirects_and_the_openapi_document_keep_the_prefix(api, url):
    answer = api.http.get("/v1/datasets/?limit=1", follow_redirects=True)

    assert (answer.url, len(ok(answer)["items"])) == (f"{url}/v1/datasets?limit=1", 1)
    assert api.get("/openapi.json")["servers"] == [{"url": "/safelabel"}]


@pytest.mark.slow
def test_the_page_and_the_api_docs_work_in_a_browser(service, url, chromium):
    answers = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.add_init_script(f"sessionStorage.setItem('safelabel-key', '{service.key}')")
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))

        page.goto(url)
        expect(page.get_by_role("link", name="proxied")).to_be_visible(timeout=60_000)
        page.get_by_role("link", name="API", exact=True).click()
        expect(page.get_by_text("/v1/datasets", exact=True).first).to_be_visible(timeout=60_000)

    assert [each for each in answers if each[1] >= 400 or not each[0].startswith(url)] == []


@pytest.mark.slow
def test_the_printed_link_signs_in_and_leaves_no_way_in_behind(service, chromium):
    (link,) = re.findall(r"file://[^\s\"]+", service.process.log.read_text())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        owner, addresses = browser.new_context(), []
        page = owner.new_page()
        page.on("framenavigated", lambda frame: addresses.append(frame.url))
        page.on("request", lambda request: addresses.append(request.url))

        # The same link again, in a browser that knows nothing yet, and then a second tab.
        for tab, address in ((page, link), (browser.new_page(), link), (owner.new_page(), None)):
            tab.goto(address or page.url, wait_until="commit")
            expect(tab.get_by_role("link", name="proxied")).to_be_visible(timeout=60_000)
        used = next(address for address in addresses if "code=" in address)
        (stranger := browser.new_page()).goto(used)
        expect(stranger.get_by_role("alert")).to_contain_text("used or old", timeout=60_000)

        assert page.url == f"{service.url}/safelabel/#/"
    assert service.key not in " ".join(addresses)
    log = service.process.log.read_text()
    assert (service.key in log, used.partition("code=")[2] in log) == (False, False)


@pytest.mark.slow
def test_a_command_finds_the_service_under_its_prefix(service):
    done = service.cluster.run("datasets", "list")

    assert "proxied" in done.stdout, done.stderr


def test_a_command_works_through_the_proxy(service, url):
    done = service.cluster.run("methods", "--url", url, api_key=service.key)

    assert "laprls" in done.stdout, done.stderr


@pytest.mark.slow
def test_head_sends_no_body_and_an_idle_connection_closes_when_set(service):
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), 4) as connection:
        connection.sendall(b"HEAD /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 2)
        answers = connection.makefile("rb").read().split(b"\r\n\r\n")

    assert [answer[:12] for answer in answers] == [b"HTTP/1.1 200", b"HTTP/1.1 200", b""]
