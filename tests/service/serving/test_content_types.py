"""Requests as MLServer's codecs write them. `make check-clients` uses the codecs themselves."""

import json
from base64 import b64encode

import pytest

from safelabel.tables.limits import JsonLimits
from tests.support.tickets import NEW_TICKETS, tickets

INFER = "/v2/models/m/infer"
COLUMNS = {name: [row[name] for row in NEW_TICKETS] for name in NEW_TICKETS[0]}
IN_BASE64 = [b64encode(note.encode()).decode() for note in COLUMNS["note"]]


def text(name, data, content_type):
    tensor = {"name": name, "shape": [len(data), 1], "datatype": "BYTES", "data": data}
    return tensor | {"parameters": {"content_type": content_type}}


def request(*changed, content_type=None, **fields):
    inputs = [
        {"name": "amount", "shape": [4, 1], "datatype": "FP64", "data": COLUMNS["amount"]},
        {"name": "embedding", "shape": [4, 3], "datatype": "FP64", "data": COLUMNS["embedding"]},
        text("opened", COLUMNS["opened"], "str"),
        text("note", COLUMNS["note"], "str"),
        *changed,
    ]
    inputs = list({tensor["name"]: tensor for tensor in inputs}.values())
    return {"inputs": inputs, "parameters": {"content_type": content_type}, **fields}


def outputs(api, body):
    return {output["name"]: output for output in api.post(INFER, body)["outputs"]}


@pytest.fixture
def version(api):
    api.create(tickets())
    return api.train()


def test_encoded_inputs_are_predicted_as_the_plain_ones(api, version):
    plain = outputs(api, request())
    compact = [time.replace("-", "").replace(":", "") for time in COLUMNS["opened"]]

    for body in (
        request(text("note", IN_BASE64, "base64")),
        request(text("note", IN_BASE64, None), content_type="base64"),
        request(text("opened", compact, "datetime")),
        request(text("embedding", [*map(json.dumps, COLUMNS["embedding"])], "pd_json")),
        request(text("note", [*map(json.dumps, COLUMNS["note"])], "pd_json")),
        request(text("note", COLUMNS["note"], "np"), content_type="np"),
        request(text("note", COLUMNS["note"], "of a gateway"), content_type=["odd"]),
    ):
        assert outputs(api, body) == plain
    assert outputs(api, request(text("note", IN_BASE64, "str"))) != plain
    gaps = outputs(api, request(text("opened", [None] * 4, "str")))
    assert outputs(api, request(text("opened", [None, "NaT", "", None], "datetime"))) == gaps


def test_a_data_frame_is_answered_with_one_column_in_each_output(api, version):
    expected = api.predict(version, NEW_TICKETS)

    columns = outputs(api, request(content_type="pd"))

    assert all((each["shape"], len(each["data"])) == ([4, 1], 4) for each in columns.values())
    assert columns["label"]["data"] == [row["label"] for row in expected]
    for name in ("billing", "delivery", "login"):
        chances = [row["probabilities"][name] for row in expected]
        assert columns[f"probability_{name}"]["data"] == pytest.approx(chances)
    # Either form can be had by name.
    for content_type, name, wanted in (
        ("pd", "probabilities", outputs(api, request())),
        (None, "probability_login", columns),
    ):
        body = request(content_type=content_type, outputs=[{"name": name}])
        assert outputs(api, body) == {name: wanted[name]}


def test_a_value_that_is_not_of_its_content_type_is_named(api, version, monkeypatch):
    monkeypatch.setattr("safelabel.service.serving.tensors._JSON", JsonLimits(500, 500, 500))
    lists = [json.dumps([0] * 100)] * 4

    for body, status, named in (
        (request(text("note", ["", "a b", "", ""], "base64")), 400, "value 2, 'a b', is not"),
        (request(text("note", ["/w=="] * 4, "base64")), 400, "UTF-8"),
        (request(text("note", ["é"] * 4, "base64")), 400, "base64"),
        (request(text("opened", ["3/4/2025"] * 4, "datetime")), 400, "ISO 8601"),
        (request(text("embedding", ["[1,"] * 4, "pd_json")), 400, "not JSON"),
        (request(text("a", lists, "pd_json"), text("b", lists, "pd_json")), 413, "500 values"),
        (request(outputs=[{"name": "probability_other"}]), 400, "'probability_other'"),
    ):
        answer = api.http.post(INFER, json=body)
        assert (answer.status_code, named in answer.json()["error"]) == (status, True), answer.text


def test_one_string_needs_no_list(api):
    api.create([{"note": row["note"], "label": row["label"]} for row in tickets()])
    api.train()
    tensor = text("input-1", IN_BASE64[:1], "base64") | {"data": IN_BASE64[0]}

    assert outputs(api, {"inputs": [tensor]})["label"]["data"] == ["delivery"]
