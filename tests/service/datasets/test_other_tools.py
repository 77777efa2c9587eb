"""Labeling tools' exports, refreshed batches, and files that read alike wherever they are sent."""

import json

import pandas as pd
import pytest

from tests.support.api import as_csv, ok, refusal, two_clusters
from tests.tables.reading import zipped

VERDICTS = {1: {"ann": "late", "bob": "late", "cy": "lost"}, 2: {"bob": "lost"}, 3: {}}


def label_studio_json(verdicts=VERDICTS):
    def annotation(who, label):
        result = {"from_name": "topic", "type": "choices", "value": {"choices": [label]}}
        return {"completed_by": {"id": 7, "email": who}, "result": [result]}

    skipped = annotation("dee", "late") | {"was_cancelled": True}
    tasks = [
        {
            "id": task,
            "data": {"size": task},
            "annotations": [*(annotation(*vote) for vote in votes.items()), skipped],
        }
        for task, votes in verdicts.items()
    ]
    return json.dumps(tasks).encode()


def label_studio_csv(verdicts=VERDICTS):
    return as_csv(
        [
            {"annotation_id": who and 9, "annotator": who, "id": task, "label": label}
            | {"lead_time": who and 1.5, "size": task}
            for task, votes in verdicts.items()
            for who, label in votes.items() or [(None, None)]
        ]
    )


def doccano_zip():
    def lines(who):
        return "\n".join(
            json.dumps({"id": task, "size": task, "label": labels, "Comments": []})
            for task, votes in VERDICTS.items()
            for labels in [[votes[who]] if who in votes else []]
        )

    return zipped(**{f"{who}.jsonl": lines(who) for who in VERDICTS[1]})


def rows(api):
    return [
        (row["id"], row["size"], row["label"]) for row in api.get("/v1/datasets/d/rows")["items"]
    ]


def votes(api):
    items = api.get("/v1/datasets/d/annotations")["items"]
    return {(int(vote["id"]), vote["annotator"], vote["label"]) for vote in items}


@pytest.mark.parametrize("route", ["batches", "annotations"])
@pytest.mark.parametrize("export", [label_studio_json, label_studio_csv, doccano_zip])
def test_an_export_gives_rows_and_their_votes(api, export, route):
    api.create([{"id": task, "size": task} for task in VERDICTS] if route != "batches" else None)

    ok(api.send(f"/v1/datasets/d/{route}", export()))

    assert rows(api) == [("1", 1, "late"), ("2", 2, "lost"), ("3", 3, None)]
    assert votes(api) == {(task, *vote) for task in VERDICTS for vote in VERDICTS[task].items()}


@pytest.mark.parametrize("export", [label_studio_json, label_studio_csv])
def test_one_annotation_a_task_gives_labels_and_none_of_the_tool_s_columns(api, export):
    api.create(export({1: {"ann": "late"}, 2: {}}))

    assert (rows(api), votes(api)) == ([("1", 1, "late"), ("2", 2, None)], set())
    assert [column["name"] for column in api.get("/v1/datasets/d")["columns"]] == ["size"]


def test_a_dry_run_shows_the_majority_and_names_what_is_left_out(api):
    api.create(columns={"lead_time": "number"})

    preview = ok(api.upload(label_studio_csv(), params={"dry_run": True}))

    assert preview["classes"] == {"late": 1, "lost": 1}
    assert "not have: 'annotator', 'annotation_id'. " in " ".join(preview["warnings"])


def test_deleting_an_export_deletes_its_votes_and_no_others(api):
    api.create([{"id": task, "size": task} for task in VERDICTS])
    ok(api.send("/v1/datasets/d/annotations", b"id,annotator,label\n3,early,late\n"))
    batch = ok(api.upload(label_studio_json()))
    ok(api.send("/v1/datasets/d/annotations", b"id,annotator,label\n2,later,lost\n"))

    ok(api.http.delete(f"/v1/datasets/d/batches/{batch['id']}"))

    assert votes(api) == {(3, "early", "late"), (2, "later", "lost")}
    assert api.get("/v1/datasets/d")["labeled"] == 2


def test_a_plain_table_with_an_annotator_is_no_export(api):
    api.create()

    assert "used twice" in refusal(api.upload(b"id,annotator,label\n1,ann,a\n1,bob,b\n"))


def test_an_annotator_has_one_spelling(api):
    api.create(b"id,size\n1,1\n2,2\n")
    ok(api.send("/v1/datasets/d/annotations", b"id,annotator,label\n1,Ann,a\n"))

    answer = ok(api.send("/v1/datasets/d/annotations", b"id,annotator,label\n2,ANN.,a\n2,Anna,a\n"))

    assert {who for _, who, _ in votes(api)} == {"Ann", "Anna"}
    assert "'ANN.'" in answer["warnings"][0]


@pytest.mark.parametrize("most_indexed", [2, 4, 100])
def test_a_batch_says_how_many_labels_it_clears_or_changes(api, most_indexed, monkeypatch):
    monkeypatch.setattr("safelabel.service.datasets.batch_keys.MOST_INDEXED", most_indexed)
    api.create(b"id,x,label\na,1,p\nb,1,p\nc,1,p\nd,1,p\ne,1,\n")
    refresh = b"id,x,label\na,2,\nb,2,\nc,2,q\nd,2,p\n"

    assert "2 labels were cleared and 1 label was changed" in ok(api.upload(refresh))["warnings"][0]
    assert ok(api.upload(refresh))["warnings"] == []
    assert ok(api.upload(b"id,x,label\ne,1,p\nf,1,\n"))["warnings"] == []


def test_a_dry_run_shows_rows_past_the_first_piece(api, monkeypatch):
    monkeypatch.setattr("safelabel.tables.limits._CELLS_PER_CHUNK", 1)
    api.create()
    file = pd.DataFrame({"x": range(9)}).to_parquet(row_group_size=2)

    preview = ok(api.upload(file, params={"dry_run": True}))

    assert [row["x"] for row in preview["first_rows"]] == [0, 1, 2, 3, 4]


def test_declaring_stored_text_a_number_settles_its_unit(api):
    api.create(b"id,size\n1,2 bags\n")

    ok(api.http.patch("/v1/datasets/d", json={"columns": {"size": "number"}}))
    ok(api.upload(b"id,size\n2,1 bag\n"))

    assert rows(api) == [("1", 2, None), ("2", 1, None)]


def test_stored_times_follow_a_later_batch_into_minutes_and_seconds(api):
    api.create(b"id,size\n1,3:25\n2,0:01\n")
    api.post("/v1/datasets/d/erasures", {"ids": ["2"]})

    answer = ok(api.upload(b"id,size\n3,45:10\n"))

    assert rows(api) == [("1", 205, None), ("3", 2_710, None)]
    assert "earlier rows included" in " ".join(answer["warnings"])


def test_a_later_batch_gets_the_stored_spelling_or_a_warning_that_quotes_both(api):
    api.create(b"id,size,sex\n" + b"".join(b"a%d,4100,%c\n" % (n, b"MF"[n % 2]) for n in range(12)))
    ok(api.http.patch("/v1/datasets/d", json={"columns": {"size": "category"}}))
    later = [{"id": n, "size": "04100", "sex": ["Male", "Female"][n % 2]} for n in range(12)]

    warnings = " ".join(ok(api.upload(later))["warnings"])

    assert {size for _, size, _ in rows(api)} == {"4100"}
    assert "'sex' had 'M', 'F', and this batch has 'Male', 'Female'" in warnings


def test_one_label_for_each_class_trains_a_model_that_is_not_evaluated(api):
    rows = [{"x": n % 12 + n / 500, "label": f"c{n}" if n < 12 else None} for n in range(36)]
    api.create(rows)

    version = api.train(method="rls")

    assert api.get(version)["safety"]["verdict"] == "not_evaluated"
    assert "Not evaluated" in api.http.get(f"{version}/report").text


def test_a_slip_is_flagged_and_an_empty_text_gets_the_class_shares(api):
    labels = ["biling", *["billing"] * 5, *["login"] * 4]
    texts = (f"help with my {label} number {n}" for n, label in enumerate(labels))
    api.create([{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)])
    version = api.train(method="rls")

    riskiest = api.everything(f"{version}/samples")[0]
    empty, filled = api.predict(version, [{"text": " "}, {"text": "my login"}])

    assert [riskiest[key] for key in ("label", "flagged", "suggested")] == [
        "biling",
        True,
        "billing",
    ]
    assert empty["probabilities"] == {"biling": 0.1, "billing": 0.5, "login": 0.4}
    assert ("text is empty" in empty["warnings"][0], filled["label"]) == (True, "login")


def test_a_review_tells_exact_labels_apart(api):
    api.create()
    ok(api.upload(b"id,size,label\n1,1,250.0\n2,2,250.00\n", params={"exact_labels": True}))

    api.post(
        "/v1/datasets/d/reviews", {"reviews": [{"id": "2", "action": "relabel", "label": "250.0"}]}
    )

    assert api.get("/v1/datasets/d")["classes"] == {"250.0": 2}


def test_rows_to_predict_are_read_as_the_training_rows_were(api):
    table = [
        {"n": n, "size": {"kg": f"{row['x0']} kg"}, "wait": f"0:{row['x1'] + 9:02.0f}:00"}
        | {"paid": n % 3 == 0, "label": row["label"]}
        for n, row in enumerate(two_clusters())
    ]
    api.create(table)
    version = api.train()
    bodies = [
        b"size.kg,wait,paid\n4kg,PT13M,True\n",
        b'{"dataframe_split": {"columns": ["size.kg", "wait", "paid"], "data": [[4, 780, 1]]}}',
        b'{"inputs": [[4, "13 min", true]]}',
        b'{"rows": [{"size.kg": 4, "wait": 780, "paid": 1}]}',
        b'{"size": {"kg": 4}, "wait": "0 days 00:13:00", "paid": "yes"}',
    ]

    answers = [api.predict(version, body) for body in bodies]

    assert answers == [answers[0]] * 5
    assert answers[0][0]["label"] == "high"
    for notes in (api.get(version)["notes"], api.get("/v1/datasets/d/profile")["notes"]):
        assert "count the rows, or are ids: 'n'" in " ".join(notes)
