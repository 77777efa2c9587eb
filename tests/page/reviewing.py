"""A reviewer at the queue, and the network between them and the service."""

import re

from playwright.sync_api import expect

from tests.support.api import two_clusters

RETRAIN = "t\t\n"
"""T asks, Tab leaves the way back, and Enter agrees."""

# It knows only what each frame showed, and nothing of the page's own state.
_WATCH_THE_SCREEN = """
    let painted = null;
    (function watch() {
        const isShown = document.querySelector(".panel .facts");
        painted = isShown && document.querySelector(".panel h2").textContent.slice(4);
        requestAnimationFrame(watch);
    })();
    window.presses = [];
    addEventListener("keydown", ({ key }) => presses.push([key, painted]), { capture: true });
"""


def with_three_wrong(n=90, labeled=40):
    """Rows 0, 2 and 4 are `high`, and should be `low`."""
    rows = two_clusters(n=n, labeled=labeled)
    for row in rows[:5:2]:
        row["label"] = "high"
    return rows


def train(service, name, rows, **settings):
    service.create(rows, name, **settings)
    return service.train(dataset=name, model=name)


def stored(service, name, *fields):
    """Oldest first."""
    reviews = service.everything(f"/v1/datasets/{name}/reviews")[::-1]
    return [tuple(review[field] for field in fields or ("id", "action")) for review in reviews]


class Reviewer:
    def __init__(self, page):
        self.page, self.panel = page, page.locator(".panel")
        self.failures = page.locator(".failed-saves").get_by_role("alert")

    def open(self, model, part="review"):
        self.page.add_init_script(_WATCH_THE_SCREEN)
        self.page.goto(f"/#/models/{model}/1/{part}")
        self.look()
        return self

    def look(self):
        """Wait until a row can be decided, and give its id."""
        shown = "document.querySelector('.panel[data-ready=true] h2')?.textContent.slice(4)"
        return self.page.wait_for_function(f"() => {shown}").json_value()

    def type(self, keys):
        for number, part in enumerate(keys.split("\t")):
            if number:
                self.page.keyboard.press("Tab")
            self.page.keyboard.type(part)

    def press_twice(self, key):
        """A frame apart. From outside the page, a busy machine could put seconds between them."""
        self.page.evaluate(
            """async (key) => {
                const press = () => document.body.dispatchEvent(
                    new KeyboardEvent("keydown", { key, bubbles: true }));
                await press();
                await new Promise(requestAnimationFrame);
                press();
            }""",
            key,
        )

    def decide(self, keys):
        """Give the id of the row that was on screen."""
        row = self.look()
        self.type(keys)
        return row

    def presses(self, key):
        """The row that was on screen at each press of the key."""
        return [row for pressed, row in self.page.evaluate("presses") if pressed == key]

    def state_of(self, row):
        entry = self.page.locator(".queue li", has=self.page.get_by_text(row, exact=True))
        return entry.locator(".badge")

    def shown_as(self, state):
        entries = self.page.locator(".queue li", has=self.page.get_by_text(state, exact=True))
        return entries.locator(".id").all_inner_texts()

    def wait_until_saved(self):
        self.page.wait_for_function("() => !document.querySelector('.unsaved, .failed-saves')")

    def expect_row(self, row):
        expect(self.panel.get_by_role("heading")).to_have_text(f"Row {row}")


class Saves:
    """Lets the page's saves through while `fate` is None. Otherwise `fate` gets each."""

    def __init__(self, page):
        self.fate, self.held, self.keys = None, [], []
        page.route(re.compile(r"/reviews$"), self._meet)

    def _meet(self, route):
        self.keys.append(route.request.headers["idempotency-key"])
        self.fate(route) if self.fate else route.continue_()

    def hold(self):
        self.fate = lambda route: self.held.append(route)

    def release(self):
        self.fate = None
        while self.held:
            self.held.pop().continue_()

    def fail(self, row):
        def fate(route):
            if route.request.post_data_json["reviews"][0]["id"] == row:
                route.fulfill(status=503, json={"detail": "The database is away."})
            else:
                route.continue_()

        self.fate = fate

    def lose_the_answers(self):
        def fate(route):
            route.fetch()
            route.abort()

        self.fate = fate
