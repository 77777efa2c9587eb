"""Work on many rows, done a piece at a time and in threads."""

from collections.abc import Callable

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.numerics.threads import (
    Report,
    in_reporting_threads,
    in_threads,
    no_report,
    slices,
)
from safelabel.learning.paper.memory import MAX_THREADS

_ROWS_AT_ONCE = 1_024
_SHARES = 4
"""Each has a sum of its own. Their number is fixed, so threads do not change the rounding."""


def sum_over_rows(
    term: Callable[[slice], Floats], n_rows: int, report: Report = no_report
) -> Floats:
    """In double precision, whatever that of the terms."""

    def add_up(pieces: list[slice], report: Report) -> Floats:
        total = term(pieces[0]).astype(np.float64, copy=False)
        for done, piece in enumerate(pieces[1:], 1):
            report(done / len(pieces))
            total += term(piece)
        return total

    pieces = slices(max(n_rows, 1), _ROWS_AT_ONCE)
    shares = [pieces[start::_SHARES] for start in range(min(_SHARES, len(pieces)))]
    first, *others = in_reporting_threads(add_up, shares, report, MAX_THREADS)
    return sum(others, first)


def fill_rows(out: Floats, rows: Callable[[slice], Floats], report: Report = no_report) -> Floats:
    def fill(piece: slice) -> None:
        out[piece] = rows(piece)

    in_threads(fill, slices(len(out), _ROWS_AT_ONCE), report, MAX_THREADS)
    return out


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """Cᵀ diag(weights) C over the rows whose weight is positive. The others cost nothing."""
    rows = np.flatnonzero(weights > 0)

    def term(piece: slice) -> Floats:
        weighted = np.sqrt(weights[rows[piece], None], dtype=np.float64) * columns[rows[piece]]
        gram: Floats = weighted.T @ weighted
        return gram

    return sum_over_rows(term, len(rows))
