"""Carrying out runs, and keeping their results so that a study can resume."""

import json
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.learning.draws import percent_right
from benchmarks.paper.protocol import Run, table
from safelabel.arrays import Floats
from safelabel.learning.method import TrainingSet, no_progress
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.memo import Memo

Result = dict[str, Any]

_MEMO_BYTES = 3 * 2**30
"""A set's splits share their eigendecompositions, which are most of the work otherwise."""


def read_results(folder: Path) -> dict[Run, Result]:
    results = []
    for file in folder.glob("*.jsonl"):
        for line in file.read_text().splitlines():
            with suppress(json.JSONDecodeError):  # Empty, or cut off and so done again.
                results.append(json.loads(line))
    return {Run(*(result[field.name] for field in fields(Run))): result for result in results}


def carry_out(runs: Sequence[Run], folder: Path) -> None:
    """Do those of one set's runs that have no result yet, on one core."""
    warnings.filterwarnings("ignore", "Solver terminated early")
    results, memo = read_results(folder), Memo(_MEMO_BYTES)
    for run in runs:
        if run in results:
            continue
        params = run.params()
        if run.lambda_ is not None:
            params = results[replace(run, lambda_=None)]["params"] | {"lambda": run.lambda_}
        with threadpool_limits(1):
            results[run] = _measure(run, params, memo)
        with (folder / f"{run.set}.jsonl").open("a") as file:
            # The line end comes first, to close a result that was cut off.
            file.write("\n" + json.dumps(results[run]))


def _measure(run: Run, params: dict[str, Any], memo: Memo) -> Result:
    training, started = replace(run.training(), memo=memo), time.process_time()
    result = _fit(run, training, params)
    return asdict(run) | result | {"seconds": time.process_time() - started}


def _fit(run: Run, training: TrainingSet, given: dict[str, Any]) -> Result:
    def accuracy(scores: Floats) -> float:
        rows = training.unlabeled
        return percent_right(scores[rows].argmax(axis=1), table(run.set).truth[rows])

    method, details = METHODS[run.method], {}
    arguments = training, method.params.model_validate(given), run.split, no_progress
    if run.method == "l1":
        fit = method.fit(*arguments)
        model, baseline = fit.prediction.probabilities, fit.prediction.baseline
        details = {"params": fit.params, "objective": fit.convergence.objective}
    else:
        model, baseline = method.scores(*arguments)
    return {"accuracy": accuracy(model), "baseline_accuracy": accuracy(baseline), **details}
