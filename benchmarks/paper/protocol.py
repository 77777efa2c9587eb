"""Which runs make up each experiment, and the data and parameters of a run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from app.learning.contract import Ints, TrainingSet
from app.learning.dense.params import LAMBDAS
from app.learning.methods import METHODS
from benchmarks.learning.datasets import BOOK, book_split, load
from benchmarks.learning.draws import draw_rows, flip

UCI_SETS = ("heart", "housevotes", "ionosphere", "sonar")
BOOK_SETS = ("bci", "coil2", "digit1", "g241c", "g241n", "usps")
LABELS = (10, 100)
KERNELS = ("linear", "rbf")

COMPARED = (
    *("rls", "svm", "lssvm"),
    *("laprls", "tsvm", "ssccm"),
    *("s3vm-us", "s4vm", "sa-ssccm", "rslaprls", "l1"),
    *("lead", "auto"),
)
UNSAFE_RELATIVE = {
    "s3vm-us": "tsvm",
    "s4vm": "tsvm",
    "sa-ssccm": "ssccm",
    "rslaprls": "laprls",
    "l1": "laprls",
}
UNDER_FLIPS = ("rls", "svm", "laprls", "tsvm", "rslaprls", "l1", "auto")
FLIPPED = (10, 20, 30)

_UCI_PARAMS = {"scaling": "standard", "c1": 1, "lambda2": 1}
_BOOK_PARAMS = {"scaling": "none"}

table = cache(load)


@dataclass(frozen=True)
class Run:
    set: str
    labels: int
    kernel: str | None
    """`auto` has none."""
    split: int
    method: str
    flipped: int = 0
    """The percentage of labels made wrong."""
    lambda_: float | None = None
    """Replaces the λ that `l1` chose on this split, while its other choices stay."""

    def training(self) -> TrainingSet:
        data, rows = table(self.set), self._labeled()
        rng = np.random.default_rng([self.split, self.flipped])
        given = flip(data.truth[rows], self.labels * self.flipped // 100, rng)
        return TrainingSet(data.features, data.blocks, rows, given)

    def params(self) -> dict[str, Any]:
        if self.kernel is None:
            return {}
        wanted = {"kernel": self.kernel, **(_BOOK_PARAMS if self.set in BOOK else _UCI_PARAMS)}
        known = METHODS[self.method].params.model_fields
        return {name: value for name, value in wanted.items() if name in known}

    def _labeled(self) -> Ints:
        if self.set in BOOK:
            return book_split(self.set, self.labels, self.split)
        rng = np.random.default_rng([self.split, self.labels])
        return draw_rows(table(self.set).truth, self.labels, rng)


def splits(name: str, method: str) -> int:
    """The paper's 12 or 30, cut for the two slowest methods on the benchmark sets."""
    return {"s4vm": 3, "sa-ssccm": 6}.get(method, 12) if name in BOOK else 30


def runs(name: str) -> Iterator[Run]:
    side_splits = 2 if name in BOOK else 10
    for split in range(splits(name, "l1")):
        for labels, method in product(LABELS, COMPARED):
            if split < splits(name, method):
                for kernel in [None] if method == "auto" else KERNELS:
                    yield Run(name, labels, kernel, split, method)
        if split < side_splits:
            for labels, kernel, lambda_ in product(LABELS, KERNELS, LAMBDAS):
                yield Run(name, labels, kernel, split, "l1", lambda_=lambda_)
            for flipped, method in product(FLIPPED, UNDER_FLIPS):
                run = Run(name, max(LABELS), "rbf", split, method, flipped)
                yield replace(run, kernel=None) if method == "auto" else run
