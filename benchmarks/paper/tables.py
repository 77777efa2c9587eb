"""The study's results as Markdown tables."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd
from scipy.stats import t

from benchmarks.paper.protocol import COMPARED, KERNELS, UNDER_FLIPS, UNSAFE_RELATIVE
from safelabel.learning.methods import METHODS

CASE = ["labels", "set", "kernel"]
SIGNIFICANCE = 0.05


def markdown(results: pd.DataFrame) -> str:
    sections = (
        f"### {title}\n\n{table.to_markdown(disable_numparse=True)}\n"
        for title, table in _tables(results)
    )
    # Padding makes a table of this width unreadable in an editor.
    return "\n".join(" ".join(line.split()) for line in "\n".join(sections).splitlines()) + "\n"


def _tables(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    chosen = results[results["lambda_"].isna()]
    clean = chosen[chosen["flipped"] == 0]
    yield "Summary", summary(clean)
    for labels, runs in _under_both_kernels(clean).groupby("labels"):
        yield f"{labels} labels", _accuracies(runs)
    yield "`l1` against `rslaprls`", _l1_against_rslaprls(clean)
    yield "Iterations of `l1`", _iterations(clean[clean["method"] == "l1"])
    yield "Accuracy of `l1` by λ", _by_lambda(results[results["lambda_"].notna()])
    yield "Accuracy by percentage of labels flipped", under_flips(chosen).T.map("{:.1f}".format)


def under_flips(chosen: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy by percentage flipped and method, on the splits that every percentage has."""
    runs = chosen[chosen["method"].isin(UNDER_FLIPS) & (chosen["kernel"] != "linear")]
    paired = runs.pivot(index=["labels", "set", "split"], columns=["method", "flipped"])["accuracy"]
    means = paired.dropna().groupby("set").mean().mean().unstack("method")
    return means.reindex(columns=UNDER_FLIPS).dropna(axis=1)


def summary(clean: pd.DataFrame) -> pd.DataFrame:
    runs = clean.fillna({"kernel": "own"}).set_index(["method", *CASE, "split"]).sort_index()
    accuracy, rows = runs["accuracy"], {}
    for name in _present(clean):
        cases, row = accuracy[name].groupby(CASE).mean(), {}
        rows[f"`{name}`"] = row
        # A mean over other cases would invite a false comparison.
        if name == "auto" or len(cases) == accuracy["rls"].groupby(CASE).ngroups:
            row |= {f"{n} labels": f"{x:.1f}" for n, x in cases.groupby("labels").mean().items()}
        baseline = METHODS[name].baseline
        if baseline != name:
            gains = accuracy[name] - (
                accuracy[baseline] if baseline else runs["baseline_accuracy"][name]
            )
            by_case = gains.groupby(CASE).mean()
            row["Baseline"] = f"`{baseline}`" if baseline else "its own"
            row["Mean gain"], row["Worst"] = f"{by_case.mean():+z.1f}", f"{by_case.min():+z.1f}"
            row["W/T/L against baseline"] = _record(gains)
        if unsafe := UNSAFE_RELATIVE.get(name):
            record = _record(accuracy[name] - accuracy[unsafe])
            row["W/T/L against unsafe"] = f"{record} `{unsafe}`"
    return pd.DataFrame.from_dict(rows, orient="index").reindex(rows).fillna("")


def _record(gains: pd.Series) -> str:
    outcomes = Counter(outcome(case) for _, case in gains.dropna().groupby(CASE))
    return "/".join(str(outcomes[each]) for each in ("win", "tie", "loss"))


def outcome(gains: pd.Series) -> str:
    """By a two-sided paired t-test over the splits."""
    margin = t.isf(SIGNIFICANCE / 2, len(gains) - 1) * gains.sem()
    if not abs(gains.mean()) > margin:  # One split gives no margin at all.
        return "tie"
    return "win" if gains.mean() > 0 else "loss"


def _accuracies(runs: pd.DataFrame) -> pd.DataFrame:
    cells = runs.groupby([runs["set"] + ", " + runs["kernel"], "method"])["accuracy"]
    text = cells.agg(lambda splits: f"{splits.mean():.1f} ±{splits.std():.1f}")
    return text.unstack()[_present(runs)].fillna("")


def _under_both_kernels(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(runs.fillna({"kernel": kernel}) for kernel in KERNELS).drop_duplicates(
        [*CASE, "split", "method"], ignore_index=True
    )


def _l1_against_rslaprls(clean: pd.DataFrame) -> pd.DataFrame:
    pair = clean[clean["method"].isin(["l1", "rslaprls"])]
    paired = pair.pivot(index=[*CASE, "split"], columns="method")["accuracy"].dropna()
    mean, deviation = paired.groupby(CASE).mean(), paired.groupby(CASE).std()
    row = {
        "Cases": len(mean),
        "Higher mean": (mean["l1"] > mean["rslaprls"]).sum(),
        "Lower deviation": (deviation["l1"] < deviation["rslaprls"]).sum(),
        "W/T/L": _record(paired["l1"] - paired["rslaprls"]),
    }
    return pd.DataFrame(row, index=["`l1`"])


def _iterations(runs: pd.DataFrame) -> pd.DataFrame:
    def until_within(share: float) -> pd.Series:
        return runs["objective"].map(
            lambda values: 1 + sum(value > values[-1] * (1 + share) for value in values)
        )

    counts = {
        "Within 1% of the last objective": until_within(0.01),
        "Within 0.1%": until_within(0.001),
        "Stopped": runs["objective"].map(len),
    }
    return pd.DataFrame(
        {
            "Median": f"{count.median():.0f}",
            "Most": count.max(),
            "Runs under 15": f"{(count < 15).mean():.0%} of {len(count)}",
        }
        for count in counts.values()
    ).set_axis(list(counts))


def _by_lambda(sweep: pd.DataFrame) -> pd.DataFrame:
    means = sweep.groupby([*CASE, "lambda_"])["accuracy"].mean().unstack().dropna()
    near_best = means.ge(means.max(axis=1) - 1, axis=0).sum()
    rows = {
        "Mean accuracy": means.mean().map("{:.1f}".format),
        f"Cases within 1 point of their best, of {len(means)}": near_best,
    }
    return pd.DataFrame(rows).T.rename(columns="{:g}".format)


def _present(runs: pd.DataFrame) -> list[str]:
    return [name for name in COMPARED if name in set(runs["method"])]
