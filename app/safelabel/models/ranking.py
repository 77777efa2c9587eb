"""The order of a version's samples: the labeled rows by falling risk, and then the unlabeled."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from safelabel.learning.contract import Fit, TrainingSet
from safelabel.learning.evaluation.risk import row_risk
from safelabel.learning.numerics.arrays import Ints
from safelabel.regrouping import GROUP_ROWS, regrouped


def rank_rows(fit: Fit, training: TrainingSet) -> Ints:
    """(n,) from 1."""
    unlabeled = np.isin(np.arange(len(training.features)), training.unlabeled)
    return np.argsort(np.lexsort((-row_risk(fit, training), unlabeled))) + 1


def ranked_with_rest(own: pa.Table, rest: Iterable[pa.Table], n_rows: int) -> Iterator[pa.Table]:
    """All `n_rows` samples in rank order, from a fit's `own` and those of the other rows.

    The fit's unlabeled rows are a random sample, so they show where to cut all into even groups.
    """
    last_rank = len(own) - own["label"].null_count
    yield own[:last_rank]
    unlabeled = own[last_rank:].drop_columns("rank")
    step = 1 + len(unlabeled) * GROUP_ROWS // n_rows
    cuts = np.sort(_places(unlabeled))[step::step]
    for group in regrouped(chain([unlabeled], rest), lambda some: cuts.searchsorted(_places(some))):
        ranks = last_rank + 1 + np.arange(len(group))
        yield group.take(np.argsort(_places(group))).append_column("rank", pa.array(ranks))
        last_rank += len(group)


def _places(samples: pa.Table) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by their real part, and breaks ties by the imaginary."""
    return np.asarray(-samples["risk"].to_numpy() + 1j * samples["source"].to_numpy())
