"""`l1`'s search of the paper's whole grid at one width, beside plain reweighting.

Plain reweighting is the paper's iteration as written: an n × n solve at each step, to the same
stopping rule, for every setting and fold. A random sample of those fits is timed.
"""

import time
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.learning.datasets import book_split, load
from benchmarks.learning.draws import percent_right
from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Features
from safelabel.learning.method import TrainingSet, no_progress
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.reweighting import l1_weight, smoothed_l1
from safelabel.learning.paper.baseline import KernelBaseline, fit_baseline
from safelabel.learning.paper.manifold import graph_laplacian
from safelabel.learning.paper.methods import l1
from safelabel.learning.paper.params import GAMMAS, LAMBDAS
from safelabel.learning.paper.search import Setting
from safelabel.learning.supervision import Supervision

SETS = ("digit1", "g241n")
SAMPLED_FITS = 16
PARAMS = l1.L1Params(scaling="none", width=1)


class Plain:
    def __init__(self, baseline: KernelBaseline) -> None:
        self.gram = baseline.function.kernel(baseline.features, baseline.features)
        self.graph = graph_laplacian(baseline.features, PARAMS.neighbors)
        self.roughened = self.graph @ self.gram

    def fit(self, setting: Setting, labeled: Ints, targets: Floats) -> tuple[Floats, float]:
        """The outputs and the objective."""
        gamma_a, gamma_i, lambda_ = setting
        costs, weights = np.full(len(targets), lambda_), np.ones(len(targets))
        costs[labeled] = 1
        penalty, objective = gamma_a * np.eye(len(costs)) + gamma_i * self.roughened, np.inf
        for _ in range(l1.MAX_ITERATIONS):
            pull = weights * costs
            alpha = np.linalg.solve(pull[:, None] * self.gram + penalty, pull * targets)
            outputs = self.gram @ alpha
            residual = np.abs(outputs - targets)
            weights = l1_weight(residual, PARAMS.epsilon)
            loss = costs @ smoothed_l1(residual, PARAMS.epsilon)
            smoothness = outputs @ (gamma_a * alpha + gamma_i * (self.graph @ outputs))
            previous, objective = objective, float(loss + smoothness)
            if previous - objective <= l1.TOLERANCE * objective:
                break
        return outputs, objective


def measure(name: str, rng: np.random.Generator) -> list[str]:
    table, rows = load(name), book_split(name, 100, 0)
    training = TrainingSet.of_classes(
        Features.of(table.features, table.blocks), Supervision(rows, table.truth[rows])
    )
    started = time.perf_counter()
    fit = l1._train_l1(training, PARAMS, 0, no_progress)
    ours = time.perf_counter() - started

    baseline = fit_baseline(replace(training, memo=Memo(2**30)), PARAMS, 0)
    plain, supervised = Plain(baseline), baseline.fold_outputs()[..., 0]
    grid = list(product(GAMMAS, GAMMAS, LAMBDAS, range(len(baseline.folds))))
    seconds, agreeing = [], []
    for place in rng.choice(len(grid), SAMPLED_FITS, replace=False):
        *values, fold = grid[place]
        setting, held_out, targets = (
            Setting(*values),
            baseline.folds.hidden[fold],
            supervised[fold].copy(),
        )
        targets[rows[~held_out]] = baseline.targets[~held_out, 0]
        started = time.perf_counter()
        outputs, _ = plain.fit(setting, rows[~held_out], targets)
        seconds.append(time.perf_counter() - started)
        searched = l1.choose(baseline, PARAMS.model_copy(update=setting._asdict()), no_progress)
        agreeing += list((searched.held_out[held_out, 0] > 0) == (outputs[rows[held_out]] > 0))

    chosen = Setting(*(fit.params[key] for key in ("gamma_a", "gamma_i", "lambda")))
    outputs, optimum = plain.fit(chosen, rows, baseline.tether()[:, 0])
    unlabeled = training.unlabeled
    accuracies = (
        percent_right(classes[unlabeled], table.truth[unlabeled])
        for classes in (fit.prediction.probabilities.argmax(axis=1), outputs > 0)
    )
    whole = len(grid) * np.mean(seconds)
    error = len(grid) * np.std(seconds, ddof=1) / np.sqrt(len(seconds))
    return [
        name,
        f"{ours:.1f} s",
        f"{whole:,.0f} ± {error:,.0f} s",
        f"{whole / ours:.0f}",
        f"{sum(agreeing)} of {len(agreeing)}",
        " and ".join(f"{accuracy:.1f}" for accuracy in accuracies),
        f"{abs(fit.convergence.objective[-1] / optimum - 1):.0e}",
    ]


def main() -> None:
    print(
        "| Set | `l1` | Plain reweighting | Ratio | Held-out classes that agree "
        "| Accuracy of both final fits | Their objectives differ by |"
    )
    print("|---" * 7 + "|")
    rng = np.random.default_rng(0)
    for name in SETS:
        print("|", " | ".join(measure(name, rng)), "|", flush=True)


if __name__ == "__main__":
    main()
