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

from app.learning.contract import Ints, TrainingSet, no_progress
from app.learning.dense.coding import decode
from app.learning.dense.refitting import Refitting, pose
from app.learning.memo import Memo
from app.learning.methods import METHODS
from benchmarks.learning.draws import percent_right
from benchmarks.paper.protocol import Run, table

Result = dict[str, Any]

_MEMO_BYTES = 3 * 2**30
"""A set's splits share their eigendecompositions, which are most of the work otherwise."""


def read_results(folder: Path) -> dict[Run, Result]:
    results = []
    for file in folder.glob("*.jsonl"):
        for line in file.read_text().splitlines():
            with suppress(json.JSONDecodeError):  # It was cut off, so its run is done again.
                results.append(json.loads(line))
    return {Run(*(result[field.name] for field in fields(Run))): result for result in results}


def carry_out(runs: Sequence[Run], folder: Path) -> None:
    """Do those of one set's runs that have no result yet, on one core."""
    warnings.filterwarnings("ignore", "Solver terminated early")  # Its result says so.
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
            file.write(json.dumps(results[run]) + "\n")


def _measure(run: Run, params: dict[str, Any], memo: Memo) -> Result:
    training, started = replace(run.training(), memo=memo), time.process_time()
    result = _fit(run, training, params)
    return asdict(run) | result | {"seconds": time.process_time() - started}


def _fit(run: Run, training: TrainingSet, given: dict[str, Any]) -> Result:
    def accuracy(classes: Ints) -> float:
        return percent_right(classes[training.unlabeled], table(run.set).truth[training.unlabeled])

    method, seed = METHODS[run.method], run.split
    params = method.params.model_validate(given)
    if isinstance(method.fit, Refitting) and len(method.fit.settings(params)) == 1:
        # With nothing to choose, the folds would only feed a report that is not read here.
        problem = pose(method.fit.twin(training, params, seed), seed)
        machine = method.fit.solve(replace(problem, memo=training.memo), params)
        classes = decode(machine.outputs(problem.gram))
        return {"accuracy": accuracy(classes), **asdict(machine.convergence)}
    fit = method.fit(training, params, seed, no_progress)
    return {
        "accuracy": accuracy(fit.prediction.probabilities.argmax(axis=1)),
        "twin_accuracy": accuracy(fit.prediction.baseline.argmax(axis=1)),
        "params": fit.params,
        **asdict(fit.convergence),
    }
