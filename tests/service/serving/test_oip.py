import json

import pytest

from tests.support.api import two_clusters

ROWS = [{"x0": 0.5, "x1": None}, {"x0": 4, "x1": 3.5}]


def tensor(name, shape, data, datatype="FP64"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


COLUMNS = [tensor("x1", [2, 1], [None, 3.5]), tensor("x0", [2], [0.5, 4])]


@pytest.fixture
def version(api):
    api.create([{"constant": 1} | row for row in two_clusters()])
    return api.train()


@pytest.mark.parametrize(
    "inputs",
    [
        COLUMNS,
        [tensor("input-0", [2, 2], [0.5, None, 4, 3.5])],
        [tensor("input-0", [2, 2], [[0.5, None], [4, 3.5]])],
        [tensor("input-0", [2, 3], [1, 0.5, None, 1, 4, 3.5])],
    ],
    ids=["columns", "flat matrix", "nested matrix", "matrix with the unused column"],
)
def test_infer_agrees_with_predict(api, version, inputs):
    expected = api.predict(version, ROWS)

    answer = api.post("/v2/models/m/infer", {"id": "42", "inputs": inputs})

    outputs = {output["name"]: output for output in answer["outputs"]}
    assert (answer["id"], answer["model_name"], answer["model_version"]) == ("42", "m", "1")
    assert outputs["label"]["data"] == ["low", "high"]
    classes = json.loads(outputs["probabilities"]["parameters"]["classes"])
    chances = [row["probabilities"][name] for row in expected for name in classes]
    assert (outputs["probabilities"]["shape"], outputs["probabilities"]["data"]) == (
        [2, 2],
        chances,
    )


def test_a_long_answer_has_every_row_and_each_output_once(api, version, monkeypatch):
    monkeypatch.setattr("safelabel.model.inputs._VALUES_AT_ONCE", 2_000)
    cells = [[i / 300, 3] for i in range(1_200)]
    expected = api.predict(version, [{"x1": x1, "x0": x0} for x1, x0 in cells])
    inputs = [
        tensor(name, [1_200], [row[j] for row in cells]) for j, name in enumerate(("x1", "x0"))
    ]
    outputs = [{"name": name} for name in ("novelty", "label") * 50]

    novelty, label = api.post("/v2/models/m/infer", {"inputs": inputs, "outputs": outputs})[
        "outputs"
    ]

    assert label["data"] == [row["label"] for row in expected]
    assert novelty["data"] == pytest.approx([row["novelty"] for row in expected])


def test_metadata_and_probes(api, version):
    metadata = api.get("/v2/models/m/versions/1")

    assert [(t["name"], t["datatype"]) for t in metadata["inputs"]] == [
        ("x0", "FP64"),
        ("x1", "FP64"),
    ]
    assert (metadata["versions"], metadata["platform"]) == (["1"], "safelabel")
    assert api.get("/v2/models/m/ready") == {"name": "m", "ready": True}
    assert api.get("/v2").keys() == {"name", "version", "extensions"}


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("m", {"inputs": COLUMNS[:1]}, 400, "'x0'"),
        ("m", {"inputs": [COLUMNS[0], tensor("x0", [1], [1])]}, 400, "number of rows"),
        ("m", {"inputs": [tensor("all", [2, 2], [1, 2, 3])]}, 400, "3 values"),
        ("m", {"inputs": [tensor("all", [1, 5], [1] * 5)]}, 400, "[rows, 2]"),
        ("m", {"inputs": [tensor("x0", [1], [1], "FLOAT")]}, 400, "datatype"),
        ("m", {"inputs": COLUMNS, "outputs": [{"name": "score"}]}, 400, "'score'"),
        ("m", {"inputs": [{}] * 9_000}, 400, "inputs.0.name"),
        ("m", {"inputs": [tensor("x0", [1] * 9, [1])]}, 400, "at most 8"),
        ("m", {"inputs": [tensor("x0", [1], [[[[[[[[[1]]]]]]]]])]}, 400, "8 lists deep"),
        ("m", {"inputs": [tensor("x0", [1_000_001], None)]}, 413, "1,000,000 rows"),
        ("m", {"inputs": [tensor("all", [9_000, 9_000], None)]}, 413, "10,000,000 values"),
        ("m/versions/9", {"inputs": COLUMNS}, 404, "'9'"),
    ],
)
def test_errors_have_the_protocols_shape(api, version, path, body, status, named):
    answer = api.http.post(f"/v2/models/{path}/infer", json=body)

    assert (answer.status_code, list(answer.json())) == (status, ["error"])
    assert named in answer.json()["error"]
