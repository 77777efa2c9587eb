"""Tables of up to 1,500 rows with 10 labels, 100, and 100 of which a fifth are wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from benchmarks.learning.datasets import BOOK, Table, book_split, load
from benchmarks.learning.draws import draw_rows, fit_auto, flip_a_fifth, percent_right
from benchmarks.learning.peers import PEERS, cleanlab_audit
from safelabel.arrays import Bools, Floats, Ints

MAIN = (
    *BOOK,
    *("australian", "banana", "german", "heart", "housevotes", "ionosphere", "optdigits"),
    *("pima", "segment", "sonar", "spambase", "vehicle", "wdbc"),
)
OTHER = (
    *("bands", "breast", "bupa", "chess", "contraceptive", "magic", "mammographic", "mushroom"),
    *("page-blocks0", "penbased", "phoneme", "ring", "saheart", "satimage", "splice", "texture"),
    *("tic-tac-toe", "twonorm", "wisconsin", "yeast1"),
)
_ROWS = 1_500


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    table = load(name)
    if len(table.truth) > _ROWS:
        table = table.take(np.random.default_rng(0).permutation(len(table.truth))[:_ROWS])
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        for n_labels in (10, 100) if table.truth.max() == 1 else (100,):
            official = name in BOOK and split < 12
            rows = (
                book_split(name, n_labels, split)
                if official
                else draw_rows(table.truth, n_labels, rng)
            )
            settings = {f"{n_labels} labels": table.truth[rows]}
            if n_labels == 100:
                settings["100, a fifth wrong"] = flip_a_fifth(table.truth[rows], rng)
            for setting, given in settings.items():
                yield {"setting": setting, **_run(table, rows, given, standardise=name not in BOOK)}


def _run(table: Table, rows: Ints, given: Ints, standardise: bool) -> dict[str, Any]:
    unlabeled = np.delete(np.arange(len(table.truth)), rows)
    truth, wrong = table.truth[unlabeled], given != table.truth[rows]
    fit = fit_auto(table, rows, given)
    probabilities = fit.prediction.probabilities[unlabeled]
    low, high = fit.audit.noise.interval
    result = {
        "auto": percent_right(probabilities.argmax(axis=1), truth),
        "baseline": percent_right(fit.prediction.baseline[unlabeled].argmax(axis=1), truth),
        "verdict": fit.safety.verdict,
        "held-out accuracy": 100 * fit.safety.model.accuracy,
        "confidence": 100 * probabilities.max(axis=1).mean(),
        "estimated wrong": 100 * fit.audit.noise.rate,
        "noise covered": 100.0 * (low <= wrong.mean() <= high),
        "noise width": 100 * (high - low),
        "gain low": 100 * fit.safety.gain_interval[0],
        "gain high": 100 * fit.safety.gain_interval[1],
        "weight auroc": _weight_auroc(fit.weight[unlabeled], probabilities.argmax(axis=1) == truth),
        "wrong": wrong.sum(),
        **_detection("auto", fit.audit.risk, fit.audit.flagged, wrong),
    }
    features = scale(table.features) if standardise else table.features
    for name, peer in PEERS.items():
        result[name] = percent_right(
            peer(features, rows, given).predict(features[unlabeled]), truth
        )
    if len(rows) > 10:
        result |= _detection("cleanlab", *cleanlab_audit(features[rows], given), wrong)
    return result


def _weight_auroc(weights: Floats, right: Bools) -> float:
    return 100 * roc_auc_score(right, weights) if weights.any() and not right.all() else np.nan


def _detection(tool: str, risk: Floats, flagged: Bools, wrong: Bools) -> dict[str, float]:
    return {
        f"{tool} auroc": 100 * roc_auc_score(wrong, risk) if wrong.any() else np.nan,
        f"{tool} flagged": flagged.sum(),
        f"{tool} caught": (flagged & wrong).sum(),
    }


def report(runs: pd.DataFrame) -> None:
    cells = runs.groupby(["setting", "set"])[["auto", "baseline", *PEERS]].mean()
    cells["best peer of each set"] = cells[list(PEERS)].max(axis=1)
    print(cells.round(1).to_string(), end="\n\n")
    means = cells.groupby("setting").mean()
    means["worst set against baseline"] = (
        (cells["auto"] - cells["baseline"]).groupby("setting").min()
    )
    said = ["held-out accuracy", "confidence", "estimated wrong", "noise covered", "noise width"]
    claims = runs.groupby("setting")[said].mean()
    print(means.join(claims).T.round(1).to_string(), end="\n\n")

    noisy, clean = runs[runs["wrong"] > 0], runs[runs["setting"] == "100 labels"]
    for tool in ("auto", "cleanlab"):
        caught = noisy[f"{tool} caught"].sum()
        print(
            f"{tool}: AUROC {noisy[f'{tool} auroc'].mean():.1f},",
            f"precision {caught / noisy[f'{tool} flagged'].sum():.2f},",
            f"recall {caught / noisy['wrong'].sum():.2f},",
            f"{clean[f'{tool} flagged'].mean():.1f} flags per 100 clean labels",
        )
    gain, helped = runs["auto"] - runs["baseline"], runs["verdict"] == "helped"
    large = (gain >= 5) & (runs["setting"] != "10 labels")
    tried = (runs["verdict"] != "fell_back") & (runs["wrong"] == 0)
    covered = gain.between(runs["gain low"], runs["gain high"])
    print(
        f"weights of unlabeled rows tell right from wrong: AUROC {runs['weight auroc'].mean():.1f}"
    )
    print("verdicts:", runs["verdict"].value_counts().to_dict())
    print(f"'helped' was true in {(gain[helped] > 0).sum()} of {helped.sum()} runs")
    print(f"it was said in {helped[large].sum()} of {large.sum()} 100-label runs that gained 5")
    print(f"the interval held the gain in {covered[tried].sum()} of {tried.sum()} clean runs")
