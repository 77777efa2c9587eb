"""How near the hot loops of `auto` come to this machine's matrix-product and memory rates."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.scale.synthetic import draw
from safelabel.learning.auto.candidates.kernel_families import GaussianSum
from safelabel.learning.auto.graph import Graph, ScaledRows, View, heat_series
from safelabel.learning.auto.preparation import ROWS_AT_ONCE
from safelabel.learning.auto.recipe import LANDMARKS, SAMPLE
from safelabel.learning.numerics.ridge import normal_matrix
from safelabel.learning.scaling import ApplicabilityDomain
from safelabel.threads import in_threads, slices

ROWS, FEATURES, LABELS, CLASSES = 200_000, 32, 1_000, 10
_REPEATS = 3


def seconds(work: Callable[[], object]) -> float:
    """The best of a few runs."""
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def product_rate(dtype: type[np.floating], size: int = 3_000) -> float:
    """Floating-point operations a second."""
    matrix = np.ones((size, size), dtype)
    other = matrix.copy()
    return 2 * size**3 / seconds(lambda: matrix @ other)


def memory_rate(count: int = 2**27) -> float:
    """Bytes read and written a second, in copying an array far larger than the caches."""
    source, copy = np.ones((2, count), np.float32)
    pieces = slices(count, count // 8)
    elapsed = seconds(lambda: in_threads(lambda part: np.copyto(copy[part], source[part]), pieces))
    return 2 * source.nbytes / elapsed


def main() -> None:
    single, double, memory = product_rate(np.float32), product_rate(np.float64), memory_rate()
    print(
        f"Matrix products run at {single / 1e9:.0f} GFLOP/s in single precision and "
        f"{double / 1e9:.0f} in double, and memory is copied at {memory / 1e9:.0f} GB/s.\n"
    )
    print("| Loop | Seconds | GFLOP/s | Of the product rate | GB/s | Of the memory rate |")
    print("|---|---|---|---|---|---|")

    def show(name: str, work: Callable[[], object], flops: int, moved: int, peak: float) -> None:
        elapsed = seconds(work)
        computing, moving = flops / elapsed, moved / elapsed
        print(
            f"| {name} | {elapsed:.2f} | {computing / 1e9:.1f} | {computing / peak:.0%} "
            f"| {moving / 1e9:.1f} | {moving / memory:.0%} |",
            flush=True,
        )

    rng, table = np.random.default_rng(0), draw(ROWS, FEATURES, CLASSES)
    rows = table.features.astype(np.float64)
    pieces = [rows[part] for part in slices(ROWS, ROWS_AT_ONCE)]

    coefficients = rng.standard_normal((1, LABELS, 2 * CLASSES), np.float32)
    kernel = GaussianSum(View(), rows[:LABELS], np.array([1 / FEATURES]), coefficients)
    show(
        f"Gaussian kernel, {ROWS:,} rows × {LABELS:,} centres",
        lambda: in_threads(lambda piece: kernel(ScaledRows.of(piece)), pieces),
        flops=2 * ROWS * LABELS * (FEATURES + 2 + 2 * CLASSES),
        moved=rows.nbytes + 8 * ROWS * 2 * CLASSES,
        peak=single,
    )

    graph = Graph.build(rows[-SAMPLE:], View(), 10)
    neighbourhood, cells = graph.neighbourhood, graph.neighbourhood.inverted_file
    assert cells is not None
    index = cells.index(neighbourhood.nodes, neighbourhood.size)
    scanned = int(cells.sizes[index.quantizer.search(table.features, index.nprobe)[1]].sum())
    show(
        f"Neighbour search, {ROWS:,} rows among {SAMPLE:,} nodes",
        lambda: in_threads(neighbourhood.links, pieces),
        flops=FEATURES * (2 * ROWS * len(cells.sizes) + 3 * scanned),
        moved=4 * FEATURES * scanned,
        peak=single,
    )

    links, duration = neighbourhood.matrix(rows[:256]), 192
    products = (len(heat_series(duration)) - 1) * links.shape[0]
    show(
        f"Sparse diffusion, {links.shape[0]} labels over {SAMPLE:,} nodes",
        lambda: graph.heat_between(links, links, [duration]),
        flops=products * (2 * graph.step.nnz + SAMPLE),
        moved=4 * products * (graph.step.nnz + 4 * SAMPLE),
        peak=single,
    )

    features = rng.standard_normal((SAMPLE, LANDMARKS))
    show(
        f"Normal equations, {SAMPLE:,} labels × {LANDMARKS:,} landmarks, in double precision",
        lambda: normal_matrix(features, np.ones(SAMPLE)),
        flops=SAMPLE * LANDMARKS**2,
        moved=3 * features.nbytes,
        peak=double,
    )

    balls = len(ApplicabilityDomain.fit(table.features, table.truth).centres)
    show(
        f"Covering {ROWS:,} rows with {balls} balls",
        lambda: ApplicabilityDomain.fit(table.features, table.truth),
        flops=2 * balls * table.features.size,
        moved=balls * table.features.nbytes,
        peak=single,
    )


if __name__ == "__main__":
    main()
