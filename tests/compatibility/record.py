"""Fill a new service with made-up data, and keep its database and its answers in `stored/`.

Run the release to be recorded on SQLite, in an empty SAFELABEL_HOME. Workers store the host's
name, so give it a neutral one, as with `unshare --uts`. The database keeps the text encoder too,
so set SAFELABEL_TEXT_ENCODER to a copy of the tiny one in `stored/0008/encoder`.

    KEY=$(safelabel keys create recorder)
    safelabel serve &
    python -m tests.compatibility.record http://127.0.0.1:8000 $KEY \\
        $SAFELABEL_HOME/safelabel.db tests/compatibility/stored/NEXT
"""

import argparse
import json
import lzma
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from tests.support.api import QUICK_L1, WINE, Api, as_csv, ok

PHRASES = {
    "leaves": ["refund is late", "parcel came broken", "包裹坏了 要退款", "पैसे वापस चाहिए", "why?"],
    "stays": ["thanks a lot!", "parcel came early", "包裹很好 谢谢", "सेवा बहुत अच्छी है", "10% off"],
}
_SUMMARIES = ("/coverage", "/discoveries", "/weights", "/annotators")
_AS_FILES = ("churn", "crowd", "l1", "s4vm", "island-auto")


class Recorder(Api):
    def __init__(self, http):
        super().__init__(http)
        self.exchanges = []

    def keep(self, path, body=None):
        """A body that is a string is sent as a file."""
        method = "GET" if body is None else "POST"
        sent = {"content": body} if isinstance(body, str) else {"json": body}
        answer = ok(self.http.request(method, path, **sent))
        self.exchanges.append([method, path, body, answer])
        return answer

    def keep_version(self, version, rows):
        for route in ("", "/samples?limit=60", "/map", "/label-next?limit=3", *_SUMMARIES):
            self.keep(version + route)
        for labeled in ("true", "false"):
            (sample,) = self.keep(f"{version}/samples?labeled={labeled}&limit=1")["items"]
            self.keep(f"{version}/samples/{sample['id']}")
        self.keep(f"{version}/predict", {"rows": rows})
        self.keep(f"{version}/predict", {"rows": rows[:1]})
        self.keep(f"{version}/predict?precision=0.7", {"rows": rows[:4]})
        self.keep(f"{version}/explain", {"rows": rows[:2] + rows[-2:]})
        self.keep(f"{version}/evaluate", {"rows": rows})
        inference = version.replace("/v1/", "/v2/")
        # A tensor cannot leave out a vector.
        whole = [row for row in rows if row.get("embedding", True)]
        inputs = [tensor(each, whole) for each in self.keep(inference)["inputs"]]
        self.keep(f"{inference}/infer", {"id": "1", "inputs": inputs})


def tensor(metadata, rows):
    cells = [row[metadata["name"]] for row in rows]
    if isinstance(cells[0], list):
        cells = [value for cell in cells for value in cell]
    return metadata | {"shape": [len(rows), len(cells) // len(rows)], "data": cells}


def customers(numbers, labeled):
    """A column of every type."""
    rows = []
    for number in numbers:
        rng, side = np.random.default_rng(number), number % 2
        label = list(PHRASES)[side]
        spend = round(float(np.exp(rng.normal(2 + side, 0.5))), 2) * (1 if number % 19 else 1000)
        rows.append(
            {
                "id": f"c{number}",
                "score": round(rng.normal(2.5 * side), 3),
                "spend": None if number % 7 == 3 else spend,
                "plan": ["free", "basic", "café", None][(rng.integers(3) + side) % 4],
                "joined": str(date(2024, 1, 1) + timedelta(int(rng.integers(400)) + 200 * side)),
                "note": " ".join(rng.choice(PHRASES[label], 3)) if number % 11 else None,
                "embedding": rng.normal(side, 1, 3).round(2).tolist() if number % 13 else None,
                "memo": f"memo {number}",
                "label": label if number in labeled else None,
            }
        )
    return rows


def as_german_csv(rows):
    """Semicolons, decimal commas, and the day first."""

    def spelt(name, cell):
        if name == "joined":
            return "/".join(reversed(cell.split("-")))
        if isinstance(cell, float):
            return str(cell).replace(".", ",")
        return "" if cell is None else str(cell)

    lines = [rows[0], *([spelt(*cell) for cell in row.items()] for row in rows)]
    return "".join(";".join(line) + "\n" for line in lines)


def record_customers(api):
    types = {"note": "text", "memo": "ignore"}
    api.create(customers(range(36), range(14)), "customers", columns=types)
    ok(api.upload(as_german_csv(customers(range(36, 52), range(40))).encode(), "customers"))
    labels = {"c20": "leaves", "c21": "stays", "c22": "stays", "c13": None}
    ok(api.upload([{"id": id, "label": label} for id, label in labels.items()], "customers"))
    ok(api.upload([customers([4], [4])[0] | {"score": -0.5}], "customers"))

    new = customers(range(100, 106), range(106))
    new += [
        new[0]
        | {"id": "unseen", "plan": "platinum", "note": "ＲＥＦＵＮＤ 没有退款 सेवा नहीं zebra?"},
        new[1] | {"id": "long", "note": "thanks " * 3_000 + "refund is late " * 50},
        dict.fromkeys(new[0]) | {"id": "empty", "label": "stays"},
        new[0] | {"id": "far", "score": 400.0, "spend": 1e9, "joined": "1950-06-01"},
    ]
    first = api.train(dataset="customers", model="churn", method="auto")
    reviews = [
        {"id": "c0", "action": "confirm", "note": "Rang them."},
        {"id": "c5", "action": "relabel", "label": "leaves"},
        {"id": "c25", "action": "relabel", "label": "stays"},
        {"id": "c3", "action": "exclude"},
    ]
    api.post("/v1/datasets/customers/reviews", {"reviews": reviews, "reviewer": "Zoë"})
    second = api.train(dataset="customers", model="churn", method="auto", seed=1)

    aliases = "/v1/models/churn/aliases"
    for alias, version in (("production", 1), ("staging", 2), ("production", 2), ("old", 1)):
        ok(api.http.put(f"{aliases}/{alias}", json={"version": version, "reason": "Tried."}))
    ok(api.http.delete(f"{aliases}/staging", params={"reason": "Promoted."}))

    methods = [each["name"] for each in api.get("/v1/methods")["items"] if each["name"] != "auto"]
    jobs = {method: {"method": method} for method in methods} | {
        "l1": QUICK_L1,
        "linear-rls": {"method": "rls", "params": {"kernel": "linear", "scaling": "standard"}},
        "linear-svm": {"method": "svm", "params": {"kernel": "linear"}},
    }
    others = [api.train(dataset="customers", model=name, **job) for name, job in jobs.items()]
    for version in (first, second, *others):
        api.keep_version(version, new)
    api.keep(f"{second}/comparison?base=1")
    api.keep("/v1/models/churn/alias-history")
    # Only what the model remembers of its training files tells how to read these cells.
    ambiguous = new[0] | {"score": "1,234", "spend": "12", "joined": "2024-04-03"}
    api.keep("/v1/models/churn/versions/production/predict", as_german_csv([ambiguous]))
    api.keep("/v1/models/churn/versions/old/predict", {"rows": new})

    body = {"dataset": "customers", "methods": ["rls", "svm", "laprls"], "folds": 3}
    comparison = f"/v1/comparisons/{api.post('/v1/comparisons', body)['id']}"
    assert api.get(comparison, wait=150)["status"] == "succeeded"
    api.keep(comparison)


def record_shops(api):
    """More levels than a column has features, so that the rarer ones get random codes."""
    rows = [
        {"key": n, "shop": f"s{n % 260}", "size": n % 2 + n % 97 / 100, "kind": n % 2}
        for n in range(780)
    ]
    unlabeled = [row if n % 71 == 0 else row | {"kind": None} for n, row in enumerate(rows)]
    api.create(unlabeled, "shops", id_column="key", label_column="kind")
    new = [*rows[::71], rows[1] | {"shop": "unseen"}, rows[2] | {"shop": None}]
    api.keep_version(api.train(dataset="shops", model="shops", method="rls"), new)


def record_wine(api):
    """Three classes."""
    text = WINE.read_text().splitlines(keepends=True)
    api.create("".join(text[::2]).encode(), "wine")
    header, *lines = (line.strip().split(",") for line in text)
    new = [
        {name: cell if name in ("id", "label") else float(cell) for name, cell in row}
        for row in (zip(header, line, strict=True) for line in lines[::4])
    ]
    for method in ("auto", "svm"):
        api.keep_version(api.train(dataset="wine", model=f"wine-{method}", method=method), new)


def moons(count, seed):
    rng, sides = np.random.default_rng(seed), np.arange(count) % 2
    angles = rng.uniform(0, np.pi, count)
    arcs = np.c_[np.cos(angles), np.sin(angles)]
    return np.where(sides[:, None], [1, 0.5] - arcs, arcs) + rng.normal(0, 0.05, (count, 2))


def with_island(count, seed):
    island = np.random.default_rng(seed).normal([3, 2], 0.1, (count // 8, 2))
    return np.r_[moons(count, seed), island]


def overlapping(count, seed):
    """Two clouds that no neighbour graph tells apart."""
    return np.random.default_rng(seed).normal(np.arange(count)[:, None] % 2, 1, (count, 12))


def as_rows(points, labeled):
    return [
        {"id": n, **{f"x{j}": value for j, value in enumerate(point)}}
        | {"label": "ab"[n % 2] if n < labeled else None}
        for n, point in enumerate(points.round(3).tolist())
    ]


def record_points(api, name, points, labeled, new, methods=("auto",), **job):
    api.create(as_csv(as_rows(points, labeled)), name)
    rows = as_rows(np.r_[new, new[:1] + 50], labeled=len(new) + 1)
    for method in methods:
        version = api.train(dataset=name, model=f"{name}-{method}", method=method, **job)
        api.keep_version(version, rows)


def record_shapes(api):
    """Each leads the methods to store other parts."""
    record_points(api, "island", with_island(240, 0), 12, with_island(24, 1))
    # s4vm labels some of these rows unlike its baseline, and so stores a correction for each.
    record_points(api, "clouds", overlapping(100, 0), 8, overlapping(20, 1), ("auto", "s4vm"))
    # Over 10,000 distinct rows divide the graph into cells, and over 20,000 rows bring single
    # precision. Copies make up the second number, since they compress. The crowd keeps the moons'
    # own graph small enough for heat to cross it, so that the graph is what predicts.
    crowd = np.random.default_rng(0).uniform([2.5, -2], [7, 3], (10_000, 2))
    large = np.r_[moons(240, 0), crowd, np.repeat(crowd[:50], 200, axis=0)]
    record_points(api, "large", large, 12, with_island(56, 1))

    noise = np.random.default_rng(0).normal(size=(50, 2))
    record_points(api, "noise", noise[:40], 38, noise[40:], params={"scaling": "none"})


def record_crowd(api):
    """Votes, groups and time, reviews of every fate, a log and an erasure. Its rule suits trees."""
    rng, dataset = np.random.default_rng(0), "/v1/datasets/crowd"
    points = rng.uniform(size=(460, 6)).round(3)
    truth = ["ab"[int((x > 0.3) ^ (y > 0.6))] for x, y in points[:, :2]]
    rows = [
        row
        | {"who": f"p{n // 2}", "day": str(date(2025, 1, 1) + timedelta(n % 200))}
        | {
            "seen": f"2025-01-{1 + n % 28:02}T{n % 24:02}:{n % 59:02}:00",
            "name": f"ab {n:x} {n % 31}",
        }
        | {"bonus": None if truth[n] == "a" and n % 3 == 0 else n % 5}
        for n, row in enumerate(as_rows(points, 0))
    ]
    labeled = [row | {"label": truth[n] if n < 300 else None} for n, row in enumerate(rows[:400])]
    api.create(labeled, "crowd", group_column="who", time_column="day", columns={"name": "text"})
    votes = [
        {"id": n, "annotator": f"voter {k}", "label": truth[n] if rng.random() > k / 8 else "a"}
        for n in range(280, 330)
        for k in range(3)
    ]
    ok(api.send(f"{dataset}/annotations", votes))
    for action, ids in (("relabel", (0, 1, 2)), ("undo", (1,))):
        label = {"label": "b" if truth[0] == "a" else "a"} if action == "relabel" else {}
        api.post(
            f"{dataset}/reviews", {"reviews": [{"id": n, "action": action, **label} for n in ids]}
        )
    ok(api.upload([{"id": 0, "label": truth[0]}], "crowd"))
    version = api.train(dataset="crowd", model="crowd", method="auto")
    api.post(f"{version}/spot-check", {"size": 10})
    api.post(f"{dataset}/erasures", {"ids": [7, 350]})
    ok(api.http.patch("/v1/models/crowd", json={"log_predictions": True, "log_days": 3_650}))
    api.predict(version, rows[400:] * 2)
    for route in ("rows?limit=12", "annotations?limit=12", "erasures"):
        api.keep(f"{dataset}/{route}")
    api.keep_version(version, [row | {"label": "a"} for row in rows[400:412]])


def record(api):
    for part in (record_customers, record_shops, record_wine, record_shapes, record_crowd):
        part(api)
    for dataset in api.keep("/v1/datasets")["items"]:
        for route in ("", "/batches", "/reviews", "/profile"):
            api.keep(f"/v1/datasets/{dataset['name']}{route}")
    # Replayed first, since every prediction changes them.
    for path in ("versions/1/drift", "versions/1/spot-check", "predictions?limit=9"):
        api.keep(f"/v1/models/crowd/{path}")
        api.exchanges.insert(0, api.exchanges.pop())
    for path in ("models", "models/churn", "models/churn/versions", "jobs", "comparisons"):
        api.keep(f"/v1/{path}")


def copy_of(database):
    with TemporaryDirectory() as folder, closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM INTO ?", [f"{folder}/copy"])
        return Path(folder, "copy").read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("url")
    parser.add_argument("key", help="an API key of that service, which is kept with the answers")
    parser.add_argument("database", type=Path, help="the service's SQLite file")
    parser.add_argument("folder", type=Path, help="a new one")
    given = parser.parse_args()
    given.folder.mkdir()

    headers = {"Authorization": f"Bearer {given.key}"}
    api = Recorder(httpx.Client(base_url=given.url, headers=headers, timeout=180, trust_env=False))
    record(api)

    answers = "".join(json.dumps(exchange) + "\n" for exchange in api.exchanges).encode()
    for name, data in (("answers.jsonl", answers), ("safelabel.db", copy_of(given.database))):
        packed = lzma.compress(data, preset=9 | lzma.PRESET_EXTREME)
        (given.folder / f"{name}.xz").write_bytes(packed)
    for model in _AS_FILES:
        data = api.http.get(f"/v1/models/{model}/versions/latest/file").content
        (given.folder / f"{model}.safelabel.xz").write_bytes(lzma.compress(data))
    (given.folder / "key.txt").write_text(given.key + "\n")


if __name__ == "__main__":
    main()
