import pytest
from playwright.sync_api import expect

from tests.page.checks import HOSTILE_CELL, HOSTILE_CLASS, HOSTILE_ID, assert_well_made
from tests.page.steps import confirm, downloaded, fact, hold, open_tab, press, rows_of
from tests.support.api import ok, two_clusters


@pytest.mark.slow
def test_a_dataset_is_read_retyped_mended_erased_and_deleted(service, page, name):
    path = f"/v1/datasets/{name}"
    rows = [row | {"remark": HOSTILE_CELL, "zip": n % 3} for n, row in enumerate(two_clusters())]
    service.create([*rows, rows[0] | {"id": HOSTILE_ID, "label": "high"}], name)
    vote = {"id": "r1", "annotator": HOSTILE_CLASS, "label": "high"}
    ok(service.send(f"{path}/annotations", [vote]))
    review = {"id": "r3", "action": "exclude", "note": HOSTILE_CELL}
    service.post(f"{path}/reviews", {"reviews": [review]})
    page.goto(f"/#/datasets/{name}")
    expect(fact(page, "Excluded")).to_have_text("1")
    assert_well_made(page)

    open_tab(page, "Profile")
    expect(rows_of(page, "Conflicting labels")).to_contain_text(HOSTILE_ID)
    assert_well_made(page)
    page.get_by_label("Type of remark").select_option("number")
    press(page, "Save the columns")
    expect(page.get_by_role("alert")).to_contain_text("does not fit the new type")
    page.get_by_label("Type of remark").select_option("ignore")
    page.get_by_label("Group column").select_option("zip")
    press(page, "Save the columns")
    expect(page.get_by_text("The columns are saved")).to_be_visible()
    assert service.get(path)["group_column"] == "zip"
    assert {"name": "remark", "type": "ignore"} in service.get(path)["columns"]

    for tab, text in (("Votes", HOSTILE_CLASS), ("Reviews", HOSTILE_CELL)):
        open_tab(page, tab)
        expect(rows_of(page, tab)).to_contain_text(text)
        assert_well_made(page)
    page.get_by_role("link", name="r3").click()
    press(page, "Restore")
    expect(page.get_by_text("A dataset of 41 rows")).to_be_visible()

    open_tab(page, "Rows")
    expect(rows_of(page, "Rows")).to_have_count(25)
    press(page, "Next")
    expect(rows_of(page, "Rows")).to_have_count(16)
    assert_well_made(page)
    assert downloaded(page, "Download CSV") == service.http.get(f"{path}/rows?format=csv").content

    ok(service.upload([rows[1] | {"id": "late"}], name))
    open_tab(page, "Files")
    expect(rows_of(page, "Files")).to_have_count(2)
    assert_well_made(page)
    confirm(page, "Take back", rows_of(page, "Files").last)
    expect(rows_of(page, "Files")).to_have_count(1)

    open_tab(page, "Erase or delete")
    page.get_by_label("Ids, one a line").fill("nobody")
    confirm(page, "Erase")
    expect(page.locator(".notice.warn")).to_contain_text("Nothing was erased")
    page.get_by_label("Ids, one a line").fill("nobody")
    page.get_by_label("Find rows").fill("ONERROR")
    press(page, f"List {HOSTILE_ID}")
    held = hold(page, "**/erasures")
    with page.expect_request("**/erasures"):
        confirm(page, "Erase")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("can no longer be stopped")
    held[0].continue_()
    expect(page.get_by_text("Erased 1 row. The dataset did not have: nobody.")).to_be_visible()
    assert service.get(path)["rows"] == 40
    assert_well_made(page)
    confirm(page, "Delete the dataset")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert service.http.get(path).status_code == 404
