import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from safelabel.service.db.tables import Job
from tests.page.checks import assert_well_made
from tests.page.steps import confirm, open_tab, press, rows_of
from tests.support.api import ok, two_clusters


@pytest.mark.slow
def test_methods_are_compared_and_a_dataset_trains_its_model_s_next_version(service, page, name):
    service.create(two_clusters(), name)
    page.goto(f"/#/datasets/{name}/compare")
    press(page, "Tick none")
    for method in ("rls", "laprls"):
        page.locator(f"input[value={method}]").check()
    assert_well_made(page)
    page.get_by_label("Folds").fill("2")
    page.keyboard.press("Enter")
    # Both are ranked, and one has a baseline to be judged against.
    expect(page.locator("svg.interval")).to_have_count(3)
    assert_well_made(page)
    page.get_by_label("Model", exact=True).fill(f"{name}-chosen")
    press(rows_of(page, "Methods by accuracy").filter(has_text="laprls"), "Train")
    expect(page.get_by_text("Trained by laprls")).to_be_visible()

    page.get_by_role("link", name=name, exact=True).click()
    expect(rows_of(page, "Models")).to_contain_text(f"{name}-chosen")
    page.get_by_text("Parameters and promotion").click()
    page.get_by_label("neighbors", exact=True).fill("3")
    page.get_by_label("Then move the alias").fill("staging")
    page.keyboard.press("Enter")

    expect(page.get_by_text("'staging' now points to version 2")).to_be_visible()
    version = service.get(f"/v1/models/{name}-chosen/versions/staging")
    assert (version["method"], version["given_params"]) == ("laprls", {"neighbors": 3})
    open_tab(page, "Versions and aliases")
    confirm(page, "Delete", rows_of(page, "Versions").last)
    expect(rows_of(page, "Versions")).to_have_count(1)
    confirm(page, "Remove")
    confirm(page, "Delete the model")
    expect(page.get_by_text("No models yet")).to_be_visible()


def test_a_job_is_cancelled_and_deleted_and_a_failed_one_says_why(service, service_db, page, name):
    service.create(two_clusters(n=4_000), name)
    slow = ok(service.submit(dataset=name, model=name, method="l1"))
    page.goto(f"/#/jobs/{slow['id']}")
    press(page, "Cancel")
    expect(page.get_by_role("heading", name="Cancelled")).to_be_visible()

    with service_db.write() as session:
        job = session.scalars(select(Job).filter_by(id=slow["id"])).one()
        job.status, job.error = "failed", "The job ran out of time."
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("ran out of time")
    assert_well_made(page)

    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_label("Status").select_option("Failed")
    own = rows_of(page, "Training jobs").filter(has_text=name)
    expect(own).to_contain_text("ran out of time")
    assert_well_made(page)
    confirm(page, "Delete", own)
    expect(own).to_have_count(0)
    assert service.http.get(f"/v1/jobs/{slow['id']}").status_code == 404
