"""Why `l1` falls with flipped labels, and where its loss does help.

python -m benchmarks.paper.wrong_labels

Each draw's whole grid is solved once, as in the search, and every way of choosing reads that.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons
from threadpoolctl import threadpool_limits

from benchmarks.learning.draws import draw_rows, flip, percent_right
from benchmarks.paper.protocol import BOOK_SETS, UCI_SETS, table
from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Features
from safelabel.learning.method import TrainingSet
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.paper.baseline import (
    KernelBaseline,
    Preference,
    Trials,
    by_accuracy,
    fit_baseline,
)
from safelabel.learning.paper.manifold import Manifold
from safelabel.learning.paper.methods import l1, rls
from safelabel.learning.paper.params import GAMMAS, LAMBDAS
from safelabel.learning.paper.search import (
    ExactSmoother,
    FoldProblems,
    FoldSolver,
    fold_answers,
    fold_targets,
)
from safelabel.learning.supervision import Supervision

LABELS, MOST_ROWS = 100, 500
DRAWS = range(10, 14)
"""`l1`'s way of choosing was settled on earlier draws."""
STIFF = 0.8
"""A stiff setting's fit repeats at most this share of the given labels."""


class Problem(NamedTuple):
    features: Floats
    truth: Ints
    params: l1.L1Params


def paper_set(name: str, kernel: str = "rbf") -> Problem:
    data = table(name)
    kept = np.sort(np.random.default_rng(0).permutation(len(data.truth))[:MOST_ROWS])
    params = l1.L1Params(kernel=kernel, scaling="none" if name in BOOK_SETS else "standard")
    return Problem(data.features[kept], data.truth[kept], params)


def one_telling_column(blur: float) -> Problem:
    """It is the class's code plus noise of this deviation. The other 19 are noise alone."""
    truth, features = np.arange(300) % 2, np.random.default_rng(1).normal(size=(300, 20))
    features[:, 0] = 2 * truth - 1 + blur * features[:, 0]
    return Problem(features, truth, l1.L1Params(kernel="linear", scaling="standard"))


def simple_problems() -> dict[str, Problem]:
    moons = make_moons(300, noise=0.1, random_state=1)
    return {
        "One telling column, blur 0.1": one_telling_column(0.1),
        "One telling column, blur 1": one_telling_column(1.0),
        "housevotes, linear": paper_set("housevotes", "linear"),
        "Two moons": Problem(*moons, l1.L1Params(scaling="standard")),
    }


def solve_grid(baseline: KernelBaseline, solve: FoldSolver) -> Floats:
    """(settings, folds + 1, outputs, n). The last fold holds nothing out."""
    memo, labeled = baseline.training.memo, baseline.training.labeled
    manifold = memo(Manifold.build, baseline.function.kernel, baseline.features, 5)
    hidden = np.vstack([baseline.folds.hidden, np.zeros(len(labeled), dtype=bool)])
    baselines = np.concatenate(
        [baseline.fold_outputs(), baseline.function(baseline.features)[None]]
    )
    targets, solved = fold_targets(baseline, baselines, labeled, hidden), []
    for gamma_a, gamma_i in product(GAMMAS, GAMMAS):
        deformed = memo(Manifold.deformed_kernel, manifold, float(f"{gamma_i / gamma_a:.12g}"))
        smoother = partial(ExactSmoother, *deformed, gamma_a, labeled, hidden)
        solved.append(solve(FoldProblems(smoother, LAMBDAS, *targets)))
    return np.concatenate(solved)


def ways_of_choosing(
    baseline: KernelBaseline, truth: Ints, solve: FoldSolver, prefer: Preference
) -> dict[str, float]:
    training, solved = baseline.training, solve_grid(baseline, solve)
    labeled, unlabeled, answers = (
        training.labeled,
        training.unlabeled,
        fold_answers(baseline, solved),
    )
    held_out = baseline.folds.own(solved[:, :-1][..., labeled].swapaxes(-1, -2)).astype(float)
    trials = Trials.of_folds(baseline, held_out, answers[:, :-1], labeled, prefer)
    accuracy = np.array(
        [percent_right(each[unlabeled], truth[unlabeled]) for each in answers[:, -1]]
    )
    repeats, wrong = answers[:, -1, labeled] == training.labels, training.labels != truth[labeled]
    knowing = replace(
        baseline,
        training=training.with_supervision(labels=truth[labeled]),
        targets=training.task.compact_codes(truth[labeled]),
    )

    def chosen(**changes: object) -> float:
        return accuracy[replace(trials, **changes).ranked()[0]]

    def among(allowed: Bools) -> float:
        """The others are ruled out as a setting of one class is."""
        return chosen(one_class=trials.one_class | ~allowed)

    # `laprls` has no λ, and so one setting for each pair of γ.
    untethered = np.arange(len(solved)) % (len(solved) // len(GAMMAS) ** 2) == 0
    return {
        "As searched": chosen(),
        "By accuracy alone": chosen(prefer=by_accuracy),
        "No tether": among(untethered),
        "Stiff settings only": among(repeats.mean(axis=1) <= STIFF),
        "Judged by the true labels": chosen(baseline=knowing),
        "Best in hindsight": accuracy.max(),
        "Wrong labels repeated": 100
        * repeats[trials.ranked()[0], wrong].sum()
        / max(wrong.sum(), 1),
    }


def measure(problems: dict[str, Problem], flips: tuple[int, ...]) -> Iterator[dict[str, object]]:
    for name, (features, truth, params) in problems.items():
        memo = Memo(2**31)
        methods = {
            "l1": (partial(l1.l1_folds, params.epsilon), l1.by_absolute_error),
            "laprls": (rls.laprls_folds, by_accuracy),
        }
        for draw, flipped in product(DRAWS, flips):
            rows = draw_rows(truth, LABELS, np.random.default_rng([draw, LABELS]))
            given = flip(truth[rows], flipped, np.random.default_rng([draw, flipped]))
            training = TrainingSet.of_classes(Features.of(features), Supervision(rows, given))
            baseline = fit_baseline(replace(training, memo=memo), params, draw)
            for method, how in methods.items():
                case = {"set": name, "draw": draw, "flipped": flipped, "method": method}
                yield case | ways_of_choosing(baseline, truth, *how)


def main() -> None:
    with threadpool_limits(1):
        sets = {name: paper_set(name) for name in UCI_SETS + BOOK_SETS}
        causes = pd.DataFrame(measure(sets, (0, 30))).set_index(
            ["set", "draw", "flipped", "method"]
        )
        simple = pd.DataFrame(measure(simple_problems(), (0, 20, 30)))
    changes = causes.sub(causes["As searched"], axis=0).drop(columns="Wrong labels repeated")
    tables = {
        "The paper's sets": causes.groupby(["flipped", "method"]).mean().T,
        "Standard errors of the changes": changes.groupby(["flipped", "method"]).sem().T,
        "Simple problems": simple.groupby(["flipped", "set", "method"])[
            ["As searched", "By accuracy alone", "No tether", "Wrong labels repeated"]
        ].mean(),
    }
    for title, figures in tables.items():
        print(f"{title}\n\n{figures.round(1).to_string()}\n")


if __name__ == "__main__":
    main()
