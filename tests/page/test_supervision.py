"""Numbers, tags, weak labels, the gold set, pairs, findings and curves, from the upload on."""

import pytest
from playwright.sync_api import expect

from tests.page.checks import assert_well_made
from tests.page.reviewing import Reviewer, stored
from tests.page.steps import choose, confirm, fact, open_tab, press, rows_of
from tests.support.api import as_csv, two_clusters
from tests.support.tasks import made, slipped


def upload_and_train(page, name, rows, task):
    page.goto("/")
    choose(page, f"{name}.csv", as_csv(rows))
    expect(page.get_by_label("A label is")).to_have_value(task)
    expect(page.get_by_text("This is a guess. It cannot be changed")).to_be_visible()
    press(page, "Store and train")


def test_numbers(service, page, name):
    rows = made("regression")
    right, rows[3]["label"] = rows[3]["label"], slipped(rows[3]["label"])
    upload_and_train(page, name, rows, "regression")
    expect(page.get_by_text("It is off by")).to_be_visible()
    expect(page.locator(".plot circle")).to_have_count(80)
    assert_well_made(page)

    open_tab(page, "Predict")
    choose(page, "new.csv", as_csv(rows[100:103]))
    expect(rows_of(page, "Answers").first).to_contain_text(" to ")
    press(page, "Fill in a training row")
    expect(page.get_by_label("x", exact=True)).not_to_be_empty()
    press(page, "Predict")
    expect(fact(page, "90% interval")).to_be_visible()

    open_tab(page, "Summary")
    page.get_by_role("link", name="Review labels").click()
    reviewer = Reviewer(page)
    decided = [reviewer.decide(keys) for keys in ("s", "-12.5\n", "c")]
    reviewer.wait_until_saved()
    assert_well_made(page)
    kept = next(row["label"] for row in rows if row["id"] == decided[2])
    assert stored(service, name, "action", "label") == [
        ("relabel", right),
        ("relabel", -12.5),
        ("confirm", kept),
    ]


@pytest.mark.slow
def test_tags(service, page, name):
    rows = made("multilabel")
    right, rows[3]["label"] = rows[3]["label"], slipped(rows[3]["label"])
    cells = [
        row | {"label": None if row["label"] is None else "|".join(row["label"]) or "[]"}
        for row in rows
    ]
    upload_and_train(page, name, cells, "multilabel")
    expect(rows_of(page, "Each tag")).to_have_count(3)
    assert_well_made(page)

    open_tab(page, "Evaluate")
    choose(
        page,
        "test.csv",
        as_csv(
            [
                row | {"label": "|".join(row["label"]) or "[]"}
                for row in made("multilabel", 20, 20, 1)
            ]
        ),
    )
    expect(fact(page, "F1")).to_have_text("100.0%")

    open_tab(page, "Summary")
    page.get_by_role("link", name="Review labels").click()
    reviewer = Reviewer(page)
    reviewer.decide("s")
    second = reviewer.decide("12")
    assert_well_made(page)
    page.get_by_role("button", name="Done").click()
    reviewer.wait_until_saved()
    before = next(row["label"] for row in rows if row["id"] == second)
    assert stored(service, name, "label") == [(right,), (sorted({*before} ^ {"a", "b"}),)]


def test_from_weak_labels_alone_to_a_judged_model_with_pairs(service, page, name):
    truth = {row["id"]: row["label"] for row in two_clusters(120, 120)}
    rows = [
        {"id": row["id"], "x0": row["x0"], "x1": row["x1"], "llm": truth[row["id"]]}
        for row in two_clusters(120)
    ]
    rows[4]["llm"] = "high"
    page.goto("/")
    choose(page, f"{name}.csv", as_csv(rows))
    expect(page.get_by_label("Type of llm")).to_have_value("weak")
    press(page, "Store and train")
    expect(page.get_by_text("Nobody can tell yet")).to_be_visible()
    expect(rows_of(page, "Weak sources")).to_contain_text("llm")
    assert_well_made(page)

    page.get_by_role("link", name="Review weak labels").click()
    reviewer = Reviewer(page)
    expect(rows_of(page, "Weak labels")).to_contain_text("high")
    assert reviewer.decide("s") == "r4"
    page.go_back()
    page.get_by_role("link", name="Label the gold set").click()
    for _ in range(3):
        row = reviewer.look()
        expect(fact(page, "Weak label")).to_have_count(0)
        reviewer.type("1" if truth[row] == "high" else "2")
    reviewer.wait_until_saved()
    gold = service.get(f"/v1/datasets/{name}/gold-set")["items"]
    assert [each["label"] for each in gold[:3]] == [truth[each["id"]] for each in gold[:3]]
    rest = [
        {"id": each["id"], "action": "relabel", "label": truth[each["id"]]} for each in gold[3:]
    ]
    service.post(f"/v1/datasets/{name}/reviews", {"reviews": rest})

    page.goto(f"/#/datasets/{name}/pairs")
    expect(page.get_by_text("Add pairs")).to_be_visible()
    pairs = [{"id": f"r{n}", "other_id": f"r{n + 2}", "same": n != 8} for n in range(40)]
    choose(page, "pairs.csv", as_csv(pairs))
    expect(fact(page, "Pairs")).to_have_text("40")
    press(page, "Store and train")
    expect(page.get_by_text("That is on 50 labels")).to_be_visible()
    page.get_by_role("link", name="Review pairs").click()
    expect(page.locator("[data-ready=true]")).to_be_visible()
    assert_well_made(page)
    page.keyboard.press("s")
    expect(page.get_by_text("Pair 2 of 40")).to_be_visible()
    said = service.everything(f"/v1/datasets/{name}/pairs")[-2:]
    assert [(each["id"], each["same"]) for each in said] == [("r8", None), ("r8", True)]


def test_class_names_are_typed_where_text_has_no_labels(service, page, name):
    words = ["my card was charged twice this week", "I cannot sign in to the site today"]
    page.goto("/")
    choose(
        page,
        f"{name}.csv",
        as_csv([{"text": f"{words[n % 2]}, says number {n}"} for n in range(30)]),
    )
    page.get_by_label("Classes, one a line").fill("billing\nP1: cannot sign in\n")
    expect(page.get_by_role("button", name="Store and train")).to_be_enabled()
    press(page, "Store only")

    expect(page.get_by_text("30 rows, 0 of them labeled")).to_be_visible()
    declared = service.get(f"/v1/datasets/{name}")["declared_classes"]
    assert [tuple(each.values()) for each in declared] == [
        ("billing", None),
        ("P1", "cannot sign in"),
    ]


def test_a_finding_is_acted_on_and_a_rule_is_picked_on_a_curve(service, page, name):
    rows = two_clusters(200, 100)
    rows[150]["x0"] = 1e6
    service.create(rows, name)
    service.train(dataset=name, model=name)
    page.goto(f"/#/models/{name}/1")
    expect(rows_of(page, "Column importance")).to_have_count(2)
    page.get_by_role("link", name="1 other finding").click()
    expect(page.get_by_role("link", name="r150")).to_be_visible()
    assert_well_made(page)
    confirm(page, "Exclude this row")
    expect(page.get_by_text("1 decision since this version")).to_be_visible()
    assert stored(service, name) == [("r150", "exclude")]

    open_tab(page, "Curves")
    page.get_by_label("Recall", exact=True).fill("0.9")
    expect(fact(page, "Precision at a recall of 90%")).to_have_text("100%")
    assert_well_made(page)
    press(page, "Predict with this rule")
    with page.expect_request(lambda request: "min_recall=high%3A0.9" in request.url):
        choose(page, "new.csv", as_csv(rows[:5]))
    expect(rows_of(page, "Answers").first).to_contain_text("Accepted")
