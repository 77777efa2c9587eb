"""The calls that most tests make, on any httpx client."""

import csv
import io
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
WINE = ROOT / "examples" / "wine.csv"
NEW_WINES = ROOT / "examples" / "new-wines.csv"

QUICK_L1 = {"method": "l1", "params": {"width": 1, "gamma_a": 0.1, "gamma_i": 0.01, "lambda": 0.1}}


def two_clusters(n=40, labeled=12, columns=2, seed=0):
    """Rows `r0`, `r1`, ... that alternate between `low` and `high`, the first few labeled."""
    noise = np.random.default_rng(seed).normal(size=(n, columns)).round(3)
    return [
        {
            "id": f"r{i}",
            **{f"x{j}": 4 * (i % 2) + value for j, value in enumerate(noise[i].tolist())},
            "label": ["low", "high"][i % 2] if i < labeled else None,
        }
        for i in range(n)
    ]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def ok(answer):
    assert answer.is_success, f"{answer.status_code}: {answer.text}"
    return answer.json() if answer.content else None


def refusal(answer, status=422):
    """The `detail` of a problem response."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    return answer.json()["detail"]


class Api:
    def __init__(self, http, method="auto"):
        self.http, self.method = http, method

    def get(self, path, **query):
        return ok(self.http.get(path, params=query))

    def post(self, path, body=None):
        return ok(self.http.post(path, json=body))

    def send(self, path, rows, **options):
        """Post rows, given as dictionaries or as a file's bytes."""
        body = {"content": rows} if isinstance(rows, bytes) else {"json": {"rows": rows}}
        return self.http.post(path, **body, **options)

    def upload(self, rows, dataset="d", **options):
        return self.send(f"/v1/datasets/{dataset}/batches", rows, **options)

    def create(self, rows=None, name="d", **settings):
        self.post("/v1/datasets", {"name": name, **settings})
        return ok(self.upload(rows, name)) if rows is not None else None

    def submit(self, headers=None, **job):
        body = {"dataset": "d", "model": "m", "method": self.method, **job}
        return self.http.post("/v1/jobs", json=body, headers=headers)

    def finish(self, job):
        return self.get(f"/v1/jobs/{job['id']}", wait=150)

    def train(self, **job):
        """Run a job to its end, and give the path of the version that it made."""
        job = self.finish(ok(self.submit(**job)))
        assert job["status"] == "succeeded", job
        return f"/v1/models/{job['model']}/versions/{job['version']}"

    def predict(self, version, rows):
        return ok(self.send(f"{version}/predict", rows))["predictions"]

    def everything(self, path, limit=10_000, **query):
        page = self.get(path, limit=limit, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, limit=limit, cursor=page["next"], **query)
            items += page["items"]
        return items

    def metrics(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    def samples(self, version, **query):
        return self.everything(f"{version}/samples", **query)
