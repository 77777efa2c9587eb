"""From a dropped file, through review, to the retrained model."""

from playwright.sync_api import expect

from tests.page.checks import HOSTILE_CELL, HOSTILE_CLASS, HOSTILE_ID, assert_text_stayed_text
from tests.support.api import as_csv, ok, two_clusters


def decide_the_flagged(page):
    """Take the suggestion, exclude and confirm, the first two with a note. Then retrain."""
    expect(page.get_by_text("Given label")).to_be_visible()
    page.keyboard.type("nsays the source\nsjknsee box 12\nxc")
    expect(page.locator(".queue .badge.succeeded")).to_have_text(
        ["relabeled", "excluded", "confirmed"]
    )
    page.keyboard.press("t")


def hostile_table():
    """Rows 0, 2 and 4 have the wrong label."""
    rows = two_clusters(n=90, labeled=40)
    for number, row in enumerate(rows):
        wrong_or_high = number in (0, 2, 4) or row["label"] == "high"
        label = row.pop("label")
        row |= {"remark": HOSTILE_CELL, "kind": HOSTILE_CLASS if wrong_or_high else label}
    rows[0]["id"] = HOSTILE_ID
    return as_csv(rows)


def drop(page, name, content):
    transfer = page.evaluate_handle(
        """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, content.decode()],
    )
    page.dispatch_event(".dropzone", "drop", {"dataTransfer": transfer})


def test_from_a_dropped_file_through_review_to_the_retrained_model(cluster, new_page):
    key = cluster.run("keys", "create", "auditor").stdout.strip()
    api = cluster.serve(auth="keys")
    api.http.headers["Authorization"] = f"Bearer {key}"
    page = new_page(api.url)
    page.goto("/")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No models yet")).to_be_visible()

    drop(page, "my table.csv", hostile_table())
    page.get_by_label("Which column holds them?").select_option("kind")
    page.get_by_role("button", name="Use this column").click()
    expect(page.get_by_text("3 labels flagged for review")).to_be_visible()
    expect(page.locator("circle.flagged")).to_have_count(3)
    assert_text_stayed_text(page)

    page.get_by_role("link", name=HOSTILE_ID, exact=True).click()
    expect(page.get_by_role("cell", name=HOSTILE_CELL)).to_be_visible()
    assert_text_stayed_text(page)
    page.go_back()
    page.get_by_role("link", name="Review labels").click()
    decide_the_flagged(page)

    expect(page.get_by_text("No label is flagged")).to_be_visible()
    expect(page.get_by_text("among 89 shared rows")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Audit report").click()
    assert "says the source" in download.value.path().read_text()
    (dataset,) = api.get("/v1/datasets")["items"]
    reviews = api.everything(f"/v1/datasets/{dataset['name']}/reviews")[::-1]
    assert {review["id"] for review in reviews} == {HOSTILE_ID, "r2", "r4"}
    assert (reviews[0]["label"], reviews[0]["reviewed_by"]) == ("low", "auditor")
    assert [review["note"] for review in reviews] == ["says the source", "see box 12", None]
    assert api.get("/v1/models/my-table/versions/2")["last_review"] == 3

    page.goto(f"{api.url}/#/datasets/{dataset['name']}")
    page.get_by_role("button", name="None").click()
    for method in ("rls", "laprls"):
        page.locator(f"input[value={method}]").check()
    page.get_by_label("Folds").fill("2")
    page.get_by_role("button", name="Compare").click()
    # Both are ranked, and one has a twin to be judged against.
    expect(page.locator("svg.interval")).to_have_count(3)
    page.get_by_label("Train as the model").fill("chosen")
    page.get_by_role("row", name="laprls").get_by_role("button", name="Train").click()
    page.wait_for_url("**/models/chosen/1", timeout=60_000)
    assert api.get("/v1/models/chosen/versions/1")["method"] == "laprls"


def test_annotators_their_votes_and_a_spot_check(cluster, new_page):
    api = cluster.serve()
    api.create(rows := two_clusters(n=90, labeled=40))
    votes = [{"id": row["id"], "annotator": HOSTILE_CLASS, "label": row["label"]} for row in rows]
    ok(api.http.post("/v1/datasets/d/annotations", json={"rows": votes[:40]}))
    version = api.train()

    page = new_page(api.url)
    page.goto("/#/models/m/1")
    expect(page.get_by_role("row", name=HOSTILE_CLASS)).to_contain_text("40")
    expect(page.get_by_text("and probably between")).to_be_visible()
    page.get_by_role("button", name="Spot check").click()
    expect(page.locator(".evidence").get_by_role("cell", name=HOSTILE_CLASS)).to_be_visible()
    assert_text_stayed_text(page)
    page.keyboard.type("cc")

    expect(page.locator(".queue .badge.succeeded")).to_have_count(2)
    assert api.get(f"{version}/spot-check")["counted"] == 2


def test_a_refused_file_and_a_failed_job_say_why(cluster, new_page):
    api = cluster.serve(job_timeout_seconds=0.1)
    page = new_page(api.url)
    page.goto("/")

    drop(page, "bad.csv", b"id,x,label\na,1,p\na,2,q\n")
    expect(page.get_by_role("alert")).to_contain_text("is an id used twice")
    assert api.get("/v1/datasets")["items"] == []

    api.create(two_clusters(n=1_000))
    page.goto(f"{api.url}/#/jobs/{ok(api.submit(method='l1'))['id']}")
    expect(page.get_by_role("alert")).to_contain_text("ran out of time")
