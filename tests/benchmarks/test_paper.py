import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from benchmarks.paper.measure import carry_out, read_results
from benchmarks.paper.protocol import Run
from benchmarks.paper.tables import outcome


@pytest.mark.parametrize("seed", range(20))
def test_an_outcome_is_that_of_a_paired_t_test(seed):
    ours, theirs = np.random.default_rng(seed).normal([[seed / 5 - 2], [0]], 1, (2, 8))
    test = ttest_rel(ours, theirs)

    expected = "tie" if test.pvalue >= 0.05 else "win" if test.statistic > 0 else "loss"

    assert outcome(pd.Series(ours - theirs)) == expected


def test_a_study_that_was_cut_off_resumes_and_keeps_what_it_had(tmp_path):
    runs = [Run("bci", 10, "linear", split, "rls") for split in range(3)]
    carry_out(runs[:2], tmp_path)
    before, file = read_results(tmp_path), tmp_path / "bci.jsonl"
    file.write_text(file.read_text()[:-9])

    carry_out(runs, tmp_path)

    after = read_results(tmp_path)
    assert list(after) == runs
    assert after[runs[0]] == before[runs[0]]
    assert after[runs[1]]["accuracy"] == before[runs[1]]["accuracy"]
