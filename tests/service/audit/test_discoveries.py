import numpy as np
import pytest

from tests.support.api import ok, refusal

CENTRES = {"red": (0, 0), "white": (6, 0), "port": (3, 9)}


def wines(n=240):
    """No port has a label."""
    noise = np.random.default_rng(0).normal(size=(n, 2))
    kinds = [list(CENTRES)[i % 3] for i in range(n)]
    return [
        {
            "id": f"{kind}{i}",
            **dict(zip(("colour", "alcohol"), (CENTRES[kind] + noise[i]).tolist(), strict=True)),
            "label": kind if i < 90 and kind != "port" else None,
        }
        for i, kind in enumerate(kinds)
    ]


@pytest.fixture
def version(api):
    api.create(wines())
    return api.train(method="rls")


def test_an_unlabeled_class_is_found_described_offered_and_referred(api, version):
    (group,) = api.everything(f"{version}/discoveries")
    offered = api.get(f"{version}/label-next", limit=8)["items"]
    answers = ok(api.send(f"{version}/predict?precision=0.8", wines()[-30:]))["predictions"]

    assert set(group["ids"]) == {row["id"] for row in wines() if row["id"].startswith("port")}
    assert group["size"] == 80
    assert group["summary"].startswith("In 'alcohol', 100% are over")
    assert group["examples"][0]["values"]["alcohol"] == pytest.approx(9, abs=1)
    assert [(row["id"], row["discovery"]) for row in offered[:2]] == [
        (i, 1) for i in group["ids"][:2]
    ]
    assert len({row["id"] for row in offered}) == 8
    assert {row["decision"] for row in answers[2::3]} == {"refer"}
    assert sum(row["decision"] == "accept" for row in answers) >= 15
    stored = {sample["id"]: sample["novelty"] for sample in api.samples(version)}
    assert [row["novelty"] for row in answers] == pytest.approx(
        [stored[r["id"]] for r in answers], abs=1e-3
    )
    assert "In &#39;alcohol&#39;, 100%" in api.http.get(f"{version}/report").text


def test_a_class_beyond_the_labeled_rows_range_is_one_group(api):
    """The default learner holds such values at a limit, which flattens the class to a line."""
    api.create(wines())

    (group,) = api.everything(f"{api.train(method='auto')}/discoveries")

    assert sum(row.startswith("port") for row in group["ids"]) == 80 >= 0.95 * group["size"]


@pytest.mark.both_databases
def test_one_review_names_a_group_without_vouching_for_each_row(api, version):
    review = f"{version}/discoveries/1/review"
    api.post(
        "/v1/datasets/d/reviews",
        {"reviews": [{"id": "port2", "action": "relabel", "label": "red"}]},
    )

    assert "'red0'" in refusal(api.http.post(review, json={"label": "port", "skip": ["red0"]}))
    stored = api.post(review, {"label": "port", "skip": ["port5"]})
    second = api.train()

    samples = {sample["id"]: sample for sample in api.samples(second)}
    assert len(stored["reviews"]) == 78
    assert "'port' is a new class" in stored["warnings"][0]
    assert [samples[row]["label"] for row in ("port2", "port5", "port8")] == ["red", None, "port"]
    assert (samples["port5"]["predicted"], samples["port8"]["confirmed"]) == ("port", False)
    assert api.everything(f"{second}/discoveries") == []
    assert "overruled" not in api.http.get(f"{second}/report").text
    refusal(api.http.post(review, json={"label": "port", "skip": ["port5"]}), 409)
    refusal(api.http.post(f"{version}/discoveries/2/review", json={"label": "port"}), 404)


def test_naming_a_group_again_renames_its_rows_and_leaves_the_skipped_alone(api, version):
    review = f"{version}/discoveries/1/review"
    first = api.post(review, {"label": "prot", "skip": ["port5"]})["reviews"]
    kept = {"id": "port8", "action": "relabel", "label": "red"}
    api.post("/v1/datasets/d/reviews", {"reviews": [kept]})

    renamed = api.post(review, {"label": "port"})["reviews"]

    named = {each["id"]: "port" for each in first if each["id"] != "port8"}
    assert {each["id"]: each["label"] for each in renamed} == named
    assert api.get(f"{version}/discoveries")["items"][0]["named"] == named
    assert "already named" in refusal(api.http.post(review, json={"label": "port"}), 409)
    (rest,) = api.post(review, {"label": "sherry", "skip": list(named)})["reviews"]
    assert rest["id"] == "port5"


def test_a_named_group_trains_beside_votes(api, version):
    votes = [{"id": "red0", "annotator": "first", "label": "red"}]
    ok(api.send("/v1/datasets/d/annotations", votes))
    api.post(f"{version}/discoveries/1/review", {"label": "port"})

    samples = api.samples(api.train())

    assert {each["label"] for each in samples if each["id"].startswith("port")} == {"port"}


def test_a_group_of_texts_is_summed_up_in_its_own_words(api):
    topics = {
        "card": "my card was declined blocked stolen at the shop pin",
        "loan": "what interest rate for a loan mortgage over years repay",
        "app": "the app crashes freezes after login update on phone screen",
    }
    rng = np.random.default_rng(0)
    api.create(
        [
            {
                "id": f"{topic}{i}",
                "text": " ".join(rng.choice(words.split(), 7, replace=False)),
                "label": topic if i < 20 and topic != "app" else None,
            }
            for i in range(50)
            for topic, words in topics.items()
        ]
    )

    (group,) = api.everything(f"{api.train(method='auto')}/discoveries")

    assert {row.rstrip("0123456789") for row in group["ids"]} == {"app"}
    typical = group["summary"].removeprefix("Typical words: ").rstrip(".").split(", ")
    assert set(typical) <= set(topics["app"].split()) - {"the"}
