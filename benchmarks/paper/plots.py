"""The study's figures."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.learning.draws import percent_right
from benchmarks.paper.protocol import KERNELS, LABELS, Run, table
from benchmarks.paper.tables import under_flips
from safelabel.arrays import Floats
from safelabel.learning.method import no_progress
from safelabel.learning.paper.baseline import fit_baseline
from safelabel.learning.paper.methods import l1

CONVERGENCE_SETS = ("g241n", "usps")
"""As in the paper. A study without them shows its first two."""
_ITERATIONS_SHOWN = 40


def draw(results: pd.DataFrame, folder: Path) -> None:
    chosen = results[results["lambda_"].isna()]
    figures = {
        "convergence": _convergence(chosen),
        "lambda": _by_lambda(results[results["lambda_"].notna()]),
        "flipped": _by_flips(under_flips(chosen)),
    }
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=90)


def _convergence(chosen: pd.DataFrame) -> Figure:
    runs = chosen.query("method == 'l1' and split == 0 and flipped == 0")
    names = sorted(set(runs["set"]), key=lambda name: (name not in CONVERGENCE_SETS, name))[:2]
    figure = Figure((10, 6), layout="constrained")
    for name, (above, below) in zip(names, figure.subplots(2, 2, sharex=True).T, strict=False):
        for result in runs[runs["set"] == name].itertuples():
            run = Run(name, result.labels, result.kernel, 0, "l1")
            objective = np.array(result.objective[:_ITERATIONS_SHOWN]) / result.objective[-1]
            steps = np.arange(1, len(objective) + 1)
            above.plot(steps, objective, ".-", label=f"{run.labels} labels, {run.kernel}")
            below.plot(steps, _accuracy_by_iteration(run, result.params)[: len(steps)], ".-")
        above.set(title=name, ylabel="objective ÷ its last value")
        below.set(xlabel="iteration", ylabel="accuracy, %")
        above.legend()
        for axes in (above, below):
            axes.axvline(15, color="grey", linestyle=":")
    return figure


def _accuracy_by_iteration(run: Run, chosen: dict[str, object]) -> list[float]:
    training, params = run.training(), l1.L1Params.model_validate(chosen)
    truth, accuracies = table(run.set).truth[training.unlabeled], []

    def record(_: int, outputs: Floats) -> None:
        accuracies.append(percent_right(baseline.answers(outputs[training.unlabeled]), truth))

    baseline = fit_baseline(training, params, run.split)
    l1.reweight(baseline, params, l1.choose(baseline, params, no_progress), record)
    return accuracies


def _by_lambda(sweep: pd.DataFrame) -> Figure:
    figure = Figure((10, 7), layout="constrained")
    panels = figure.subplots(2, 2, sharey=True).ravel()
    for axes, (labels, kernel) in zip(panels, product(LABELS, KERNELS), strict=True):
        runs = sweep[(sweep["labels"] == labels) & (sweep["kernel"] == kernel)]
        means = runs.groupby(["lambda_", "set"])["accuracy"].mean().unstack()
        axes.plot(means.to_numpy(), ".-", label=list(means.columns))
        axes.set_xticks(range(len(means)), [f"{lambda_:g}" for lambda_ in means.index], rotation=45)
        axes.set(title=f"{labels} labels, {kernel}", xlabel="λ", ylabel="accuracy, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def _by_flips(means: pd.DataFrame) -> Figure:
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(means.index, means.to_numpy(), "o-", label=list(means.columns))
    axes.set(xticks=means.index, xlabel="labels flipped, %", ylabel="mean accuracy, %")
    axes.legend()
    return figure
