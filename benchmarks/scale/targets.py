"""Each target for large tables, measured through a running service."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.learning.datasets import load
from benchmarks.learning.draws import draw_rows, percent_right
from benchmarks.learning.peers import label_spreading
from benchmarks.scale import pages
from benchmarks.scale.jobs import Run, high_water_mark, warm_service, watch
from benchmarks.scale.synthetic import Rows, as_parquet, draw, row_ids, short_texts, spoil
from benchmarks.service import running, safelabel
from tests.support.postgres import Postgres, find_programs

Findings = Iterator[tuple[str, str, str]]
"""The work, its target, and what was measured."""

FEATURES, CLASSES, LABELS = 32, 10, 1_000
NEW_ROWS = 20_000
REVIEWS = 20
FASHION_DRAWS = 3


@dataclass(frozen=True)
class Trained:
    run: Run
    accuracy: float
    baseline_accuracy: float

    @property
    def cost(self) -> str:
        return f"{self.run.seconds:.1f} s and {self.run.peak_bytes / 1e9:.2f} GB"


@dataclass
class Bench:
    size: float
    """A factor on the number of rows."""
    services: ExitStack
    """Holds those that several targets share."""
    jobs: dict[str, Trained] = field(default_factory=dict)

    def million(self) -> Findings:
        large, small = self._million, self._tenth
        yield (
            f"{self._rows(1_000_000):,} × {FEATURES}, {LABELS:,} labels",
            "120 s and 2 GB, and as accurate as its baseline and as a tenth of the rows",
            f"{large.cost}; {large.accuracy:.2f}% right, against {large.baseline_accuracy:.2f}% "
            f"and {small.accuracy:.2f}%",
        )

    def growth(self) -> Findings:
        ratio = self._million.run.seconds / self._tenth.run.seconds
        yield "Ten times the rows", "At most 13 times the time", f"{ratio:.1f} times"

    def memory(self) -> Findings:
        """A population of its own, which leaves the other targets' rows as they are."""
        rows, peaks = draw(self._rows(3_000_000), FEATURES, CLASSES), []
        for table in (rows[: self._rows(1_000_000)], rows):
            with warm_service() as server:
                server.upload("large", as_parquet(table.features, spoil(rows.truth[:LABELS])))
                work = f"{len(table.truth):,} × {FEATURES}, for its memory"
                self._assess(work, run := watch(server, "large"), rows[-NEW_ROWS:])
                peaks.append(run.peak_bytes)
        yield (
            f"{len(rows.truth):,} × {FEATURES}, the largest process",
            "1.5 GB, and within a fifth of a third of the rows",
            f"{peaks[1] / 1e9:.2f} GB, against {peaks[0] / 1e9:.2f} GB",
        )

    def reading(self) -> Findings:
        """Each request goes to a fresh API, whose peak is then its own."""
        for n_rows in map(self._rows, (1_000_000, 3_000_000)):
            rows, rows_path = draw(n_rows, FEATURES, CLASSES), "/v1/datasets/large/rows"
            erasure = {"ids": row_ids(n_rows)[:10]}
            with TemporaryDirectory() as home:
                serve = partial(running, ["safelabel", "serve", "--workers=0"], SAFELABEL_HOME=home)
                with serve() as server:
                    server.upload("large", as_parquet(rows.features, rows.truth[:LABELS]))
                for work, verb, path, body in (
                    ("A page of", "GET", rows_path, None),
                    ("Exporting", "GET", f"{rows_path}?format=parquet", None),
                    ("Erasing 10 of", "POST", "/v1/datasets/large/erasures", erasure),
                ):
                    with serve() as server:
                        api, start = psutil.Process(server.pid), time.perf_counter()
                        before = high_water_mark(api)
                        server.http.request(verb, path, json=body).raise_for_status()
                        added, seconds = high_water_mark(api) - before, time.perf_counter() - start
                    measured = f"{added / 1e6:.0f} MB more in the API, for {seconds:.1f} s"
                    yield f"{work} {n_rows:,} rows", "No more memory for more rows", measured

    def workers(self) -> Findings:
        yield self._second_worker("SQLite", lambda: nullcontext(""))
        yield self._second_worker("PostgreSQL", _postgres)

    def _second_worker(
        self, database: str, fresh_url: Callable[[], AbstractContextManager[str]]
    ) -> tuple[str, str, str]:
        table, seconds = short_texts(n_rows := self._rows(40_000), n_labels=200), []
        for count in (1, 2):
            with fresh_url() as url, safelabel(url, count, OMP_NUM_THREADS="1") as server:
                server.upload("warm-up", short_texts(100, n_labels=50))
                server.train("warm-up")  # It fetches the encoder.
                server.upload("large", table)
                start = time.perf_counter()
                server.train("large")
                seconds.append(time.perf_counter() - start)
        return (
            f"{n_rows:,} short texts on {database}, two workers of one thread against one",
            "1.5 times as fast",
            f"{seconds[0] / seconds[1]:.2f} times: {seconds[1]:.0f} s against {seconds[0]:.0f} s",
        )

    def scoring(self) -> Findings:
        run, n_rows = self._million.run, self._rows(100_000)
        table = as_parquet(self._population[-n_rows:].features)
        start = time.perf_counter()
        assert len(run.score(table)) == n_rows
        rate = n_rows / (time.perf_counter() - start)
        yield f"Scoring {n_rows:,} rows of Parquet", "20,000 rows a second", f"{rate:,.0f}"

    def pages(self) -> Findings:
        yield _pages("SQLite", self._million.run)

    def postgresql(self) -> Findings:
        with _postgres() as url, ExitStack() as service:
            trained = self._synthetic(service, 1_000_000, LABELS, url)
            yield "The million rows on PostgreSQL", "300 s and 4 GB", trained.cost
            yield _pages("PostgreSQL", trained.run)

    def retraining(self) -> Findings:
        """The riskiest labels are put right, and then the suggested rows are labeled."""
        first, n_rows = self._tenth.run, self._rows(100_000)
        truth = dict(zip(row_ids(n_rows), self._population.truth.tolist(), strict=False))
        run = first
        for work, target, path in (
            (f"{REVIEWS} reviews of labels", "A third of the first run", "samples"),
            (f"{REVIEWS} new labels", "None", "label-next"),
        ):
            listed = run.server.call("GET", f"{run.version}/{path}", params={"limit": REVIEWS})
            reviews = [
                {"id": row["id"], "action": "relabel", "label": str(truth[row["id"]])}
                for row in listed["items"]
            ]
            run.server.call("POST", "/v1/datasets/large/reviews", json={"reviews": reviews})
            run = watch(run.server, "large")
            self._assess(f"Retraining after {work}", run, self._population[-NEW_ROWS:])
            share = run.seconds / first.seconds
            measured = f"{share:.2f} of it: {run.seconds:.1f} s against {first.seconds:.1f} s"
            yield f"Retraining {n_rows:,} rows after {work}", target, measured

    def fashion(self) -> Findings:
        images, n_rows, draws = load("fashion-mnist"), self._rows(60_000), []
        new = Rows(images.features[-10_000:], images.truth[-10_000:])
        for number in range(FASHION_DRAWS):
            labeled = draw_rows(images.truth[:n_rows], 300, np.random.default_rng(number))
            features = images.features[np.r_[labeled, np.delete(np.arange(n_rows), labeled)]]
            labels = images.truth[labeled]
            with warm_service() as server:
                server.upload("large", as_parquet(features, labels))
                ours = self._assess(
                    f"Fashion-MNIST, draw {number + 1}", watch(server, "large"), new
                )
            start = time.perf_counter()
            peer = label_spreading(features, np.arange(len(labels)), labels)
            seconds = time.perf_counter() - start
            accuracy = percent_right(peer.predict(new.features), new.truth)
            draws.append((ours.run.seconds, seconds, ours.accuracy, accuracy))
        seconds, peer_seconds, accuracy, peer_accuracy = np.mean(draws, axis=0)
        yield (
            f"Fashion-MNIST, {n_rows:,} × 64, 300 labels",
            "Half the time of LabelSpreading, and 3 points more accurate",
            f"{seconds / peer_seconds:.2f} of it: {seconds:.1f} s against {peer_seconds:.1f} s; "
            f"{accuracy:.1f}% right against {peer_accuracy:.1f}%",
        )

    def embeddings(self) -> Findings:
        n_rows = self._rows(100_000)
        rows = draw(n_rows + NEW_ROWS, 384, 20)
        work = f"{n_rows:,} embeddings of 384 dimensions, {LABELS:,} labels, 20 classes"
        with warm_service() as server:
            labels = spoil(rows.truth[:LABELS])
            server.upload("large", as_parquet(rows[:n_rows].features, labels, as_vectors=True))
            trained = self._assess(work, watch(server, "large"), rows[-NEW_ROWS:], as_vectors=True)
        yield work, "60 s and 2 GB", trained.cost

    def labels(self) -> Findings:
        n_labels = self._rows(20_000)
        with ExitStack() as service:
            trained = self._synthetic(service, 100_000, n_labels)
        work = f"{n_labels:,} labels among {self._rows(100_000):,} rows"
        yield work, "180 s and 4 GB", trained.cost

    def paper(self) -> Findings:
        n_rows = self._rows(100_000)
        rows = draw(n_rows + NEW_ROWS, FEATURES, CLASSES)
        work = f"`l1` on {n_rows:,} × {FEATURES}, 300 labels"
        with warm_service() as server:
            server.upload("large", as_parquet(rows[:n_rows].features, spoil(rows.truth[:300])))
            trained = self._assess(work, watch(server, "large", method="l1"), rows[-NEW_ROWS:])
        yield (
            work,
            "240 s and 4 GB, and as accurate as its baseline",
            f"{trained.cost}; {trained.accuracy:.2f}% right, "
            f"against {trained.baseline_accuracy:.2f}%",
        )

    @cached_property
    def _population(self) -> Rows:
        """Each table is its first rows, so all have the same labels. New rows are its last."""
        return draw(self._rows(1_000_000) + max(self._rows(100_000), NEW_ROWS), FEATURES, CLASSES)

    @cached_property
    def _million(self) -> Trained:
        return self._synthetic(self.services, 1_000_000, LABELS)

    @cached_property
    def _tenth(self) -> Trained:
        return self._synthetic(self.services, 100_000, LABELS)

    def _synthetic(self, stack: ExitStack, full: int, n_labels: int, url: str = "") -> Trained:
        rows = self._population[: self._rows(full)]
        server = stack.enter_context(warm_service(url))
        server.upload("large", as_parquet(rows.features, spoil(rows.truth[:n_labels])))
        work = f"{len(rows.truth):,} × {FEATURES}, {n_labels:,} labels" + ", PostgreSQL" * bool(url)
        return self._assess(work, watch(server, "large"), self._population[-NEW_ROWS:])

    def _assess(self, work: str, run: Run, new: Rows, *, as_vectors: bool = False) -> Trained:
        table = as_parquet(new.features, as_vectors=as_vectors)
        self.jobs[work] = Trained(run, *run.accuracies(table, new.truth))
        return self.jobs[work]

    def _rows(self, full: int) -> int:
        return round(self.size * full)


def _pages(database: str, run: Run) -> tuple[str, str, str]:
    usual, longest = (1_000 * pages.slowest_page(run, limit) for limit in (100, 10_000))
    return (
        f"The slowest page of samples on {database}",
        "100 ms",
        f"{usual:.0f} ms for 100 rows, {longest:.0f} ms for 10,000, and "
        f"{1_000 * pages.slowest_sample(run):.0f} ms for one with its evidence",
    )


@contextmanager
def _postgres() -> Iterator[str]:
    if (programs := find_programs()) is None:
        raise RuntimeError("PostgreSQL is not installed (no `initdb` found).")
    server = Postgres(programs)
    try:
        yield server.new_database()
    finally:
        server.remove()
