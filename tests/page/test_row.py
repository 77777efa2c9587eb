"""The screen of one row."""

import numpy as np
from playwright.sync_api import expect

from tests.page.checks import HOSTILE_CELL, HOSTILE_ID, assert_well_made
from tests.page.reviewing import Reviewer, stored, train, with_three_wrong
from tests.page.steps import fact, press, rows_of


def test_its_text_comes_first_and_neighbours_show_theirs_and_link_to_it(service, page, name):
    rows = with_three_wrong()
    for number, row in enumerate(rows):
        row["remark"] = f"{HOSTILE_CELL} It runs {['cold', 'hot'][number % 2]}, says note {number}."
    rows[2]["id"] = HOSTILE_ID
    version = train(service, name, rows, columns={"remark": "text"})
    texts = {row["id"]: row["remark"] for row in rows}
    reviewer = Reviewer(page).open(name, "rows/r0")

    expect(page.locator(".panel-head + *")).to_have_text(texts["r0"])
    nearest = [row["id"] for row in service.get(f"{version}/samples/r0")["supporting"]]
    neighbours = rows_of(page, "Nearest rows labeled high")
    expect(neighbours.locator(".text")).to_have_text([texts[row] for row in nearest])
    assert_well_made(page)

    neighbours.get_by_role("link", name=HOSTILE_ID).click()
    reviewer.expect_row(HOSTILE_ID)
    reviewer.decide("xx")
    expect(reviewer.panel).to_contain_text("It was excluded by you. Saved")
    assert stored(service, name) == [(HOSTILE_ID, "exclude")]


def test_a_row_that_a_later_version_left_out_can_be_restored(service, page, name):
    train(service, name, with_three_wrong())
    service.post(f"/v1/datasets/{name}/reviews", {"reviews": [{"id": "r2", "action": "exclude"}]})
    service.train(dataset=name, model=name)
    page.goto(f"/#/models/{name}/2/rows/r2")

    press(page, "Restore")
    press(page.get_by_role("dialog"), "Override")

    expect(rows_of(page, "Its reviews")).to_have_count(2)
    expect(page.get_by_text("It is back in the dataset")).to_be_visible()
    assert service.get(f"/v1/datasets/{name}/rows", id="r2")["items"][0]["label"] == "high"
    page.goto(f"/#/models/{name}/2/rows/nobody")
    expect(page.get_by_role("alert")).to_contain_text("was not trained on a row 'nobody'")


def test_the_suggestion_is_the_class_that_leads_and_never_the_given_label(service, page, name):
    noise = np.random.default_rng(0).normal(size=80).round(3).tolist()
    rows = [
        {"id": f"r{n}", "x": n % 2 * 1.5 + x, "label": "ab"[n % 2]} for n, x in enumerate(noise)
    ]
    version = train(service, name, rows)
    unflagged = service.samples(version, flagged=False)
    doubted, sound = (service.get(f"{version}/samples/{unflagged[at]['id']}") for at in (0, -1))
    leader = max(doubted["held_out"], key=doubted["held_out"].get)
    assert leader != doubted["label"]

    reviewer = Reviewer(page).open(name, f"rows/{sound['id']}")
    expect(fact(page, "Suggested")).to_have_text("No change")
    reviewer.decide("s")
    page.goto(f"/#/models/{name}/1/rows/{doubted['id']}")
    expect(fact(page, "Suggested")).to_have_text(leader)
    reviewer.decide("s")

    expect(rows_of(page, "Its reviews")).to_have_count(1)
    assert stored(service, name, "id", "label") == [(doubted["id"], leader)]
