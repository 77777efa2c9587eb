"""Text through the service: by meaning where the encoder knows it, and by spelling anywhere."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import delete

from safelabel.features.sentence_encoder import Network
from safelabel.service.app import create_app
from safelabel.service.db.tables import HubName, StoredEncoder
from safelabel.settings import Settings
from tests.support.api import ROOT, Api, ok, refusal

DEFAULT = Settings.model_fields["text_encoder"].default
with_encoder = pytest.mark.parametrize("overrides", [{"text_encoder": DEFAULT}])


def chinese(count=200, labeled=30):
    subjects = {
        "体育": "足球 比赛 冠军 球队 进球 教练 联赛 球迷",
        "财经": "股票 银行 利率 基金 投资 上涨 市场 债券",
    }
    rng, names = np.random.default_rng(0), list(subjects)
    words = [[*subjects[name].split(), "今天", "北京", "消息", "表示"] for name in names]
    truth = [names[number % 2] for number in range(count)]
    rows = [
        {
            "id": f"r{n}",
            "title": "".join(rng.choice(words[n % 2], 5)),
            "label": truth[n] if n < labeled else None,
        }
        for n in range(count)
    ]
    return rows, truth


@with_encoder
def test_the_example_of_text_from_training_to_another_machine(api, db, settings, monkeypatch):
    api.create((ROOT / "examples" / "requests.csv").read_bytes())
    version = api.train(method="auto")
    # No word of the first is in any labeled request about the weather.
    new = [{"text": "Drizzle or sleet expected?"}, {"text": None}]

    report, answers = api.get(version), api.predict(version, new)

    assert report["safety"]["verdict"] == "helped"
    assert report["text_encoder"]["name"] == DEFAULT
    assert answers[0]["label"] == "weather_query"
    explained = ok(api.send(f"{version}/explain", new[:1]))
    assert "pseudo-labels" in explained["covers"]
    assert explained["explanations"][0]["influences"][0]["label"] == "weather_query"
    (sample,) = api.get(f"{version}/samples", labeled=False, limit=1)["items"]
    evidence = api.get(f"{version}/samples/{sample['id']}")
    assert sample["confidence"] == pytest.approx(
        evidence["probabilities"][sample["predicted"]], abs=1e-4
    )

    with monkeypatch.context() as patch:
        patch.delattr(Network, "embed")
        assert api.get(api.train(method="auto"))["safety"] == report["safety"]

    def another_machine():
        without = settings.model_copy(update={"text_encoder": "none"})
        return Api(TestClient(create_app(without, db), "http://localhost"))

    assert another_machine().predict(version, new) == answers
    with db.write() as session:
        session.execute(delete(HubName))
        session.execute(delete(StoredEncoder))
    missing = refusal(another_machine().send(f"{version}/predict", new), 409)
    assert report["text_encoder"]["sha256"] in missing


@pytest.mark.parametrize("overrides", [{"text_encoder": "./no-such-folder"}])
def test_without_the_encoder_a_job_goes_on_by_spelling_and_says_so(api):
    rows, truth = chinese()
    api.create(rows, columns={"title": "text"})

    version = api.train(method="auto")

    report = api.get(version)
    assert (report["text_encoder"], report["params"]["text"]) == (None, {"spelling": 1})
    assert any("spelling alone" in note for note in report["notes"])
    assert (
        np.mean(
            [
                row["label"] == true
                for row, true in zip(api.predict(version, rows), truth, strict=True)
            ]
        )
        > 0.95
    )


def test_text_and_columns_each_bring_what_the_other_lacks(api):
    rows, subjects = chinese(300, 300)
    sizes = np.random.default_rng(1).normal(size=300) + 4 * (np.arange(300) // 2 % 2)
    truth = [f"{subject} {number // 2 % 2}" for number, subject in enumerate(subjects)]
    rows = [
        row | {"size": sizes[n], "label": truth[n] if n < 60 else None}
        for n, row in enumerate(rows)
    ]
    api.create(rows, columns={"title": "text"})

    predictions = api.predict(api.train(method="auto"), rows)

    assert (
        np.mean([row["label"] == true for row, true in zip(predictions, truth, strict=True)]) > 0.9
    )


def test_more_labeled_texts_than_an_exact_fit_holds(api, monkeypatch):
    for name, size in {"EXACT_POINTS": 40, "TEXT_TRIAL_POINTS": 30, "STUDENT_ROWS": 100}.items():
        monkeypatch.setattr(f"safelabel.learning.auto.recipe.{name}", size)
    rows, _ = chinese(200, 90)
    for row in rows[:90:15]:
        row["label"] = "财经" if row["label"] == "体育" else "体育"
    api.create(rows, columns={"title": "text"})

    version = api.train(method="auto")

    riskiest = api.get(f"{version}/samples", limit=8)["items"]
    assert {row["id"] for row in riskiest} >= {row["id"] for row in rows[:90:15]}
    assert ok(api.send(f"{version}/explain", rows[-1:]))["explanations"][0]["traced_lead"] > 0
