"""Turns at holding labels out: dealt evenly, or moving forward in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints

LATER_HALF = 0.5
_EARLY_PERIODS = (0.125, 0.25)
"""Where they begin, as shares of the labels. They are short, as the first cannot be judged."""
_MOST_HIDDEN_BY_GROUPS = 1 / 3


class Fold(NamedTuple):
    scored: Bools
    """The rows that it judges."""
    hidden: Bools
    """The rows whose labels its fit may not see: those, and with time all later ones."""


@dataclass(frozen=True)
class Folds:
    """Both are (folds, rows). No row is scored twice."""

    scored: Bools
    hidden: Bools

    @classmethod
    def dealt(cls, turns: Ints, n_folds: int) -> Self:
        """Rows with the same turn go together. Turns are counted from 0."""
        n_folds = min(n_folds, turns.max() + 1)
        scored = turns % n_folds == np.arange(n_folds)[:, None]
        return cls(scored, scored)

    @classmethod
    def forward(cls, periods: Ints, groups: Ints) -> Self:
        """Each period is judged by earlier rows of other groups, if there are any."""
        folds = []
        for period in np.unique(periods):
            present, earlier = np.unique(groups[periods == period]), periods < period
            # Groups that recur would hide the past, so half of them are judged at a time.
            recur = np.isin(groups[earlier], present).sum() > _MOST_HIDDEN_BY_GROUPS * earlier.sum()
            for part in (present[::2], present[1::2]) if recur else (present,):
                theirs = np.isin(groups, part)
                if len(part) and (earlier & ~theirs).any():
                    folds.append((theirs & (periods == period), theirs | ~earlier))
        return cls(*np.array(folds, dtype=bool).reshape(-1, 2, len(groups)).swapaxes(0, 1))

    def __len__(self) -> int:
        return len(self.scored)

    def __iter__(self) -> Iterator[Fold]:
        return map(Fold, self.scored, self.hidden)

    def among(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(self.scored[:, rows], self.hidden[:, rows])

    def own(self, outputs: Floats) -> Floats:
        """From (..., folds, rows, k), each row's output in the fold that scores it, or else 0."""
        picked = outputs[..., self.scored.argmax(axis=0), np.arange(self.scored.shape[1]), :]
        return np.where(self.scored.sum(axis=0)[:, None], picked, 0)


def places_in_time(times: Floats) -> Floats:
    """From 0 to 1, the share of the rows that came before each. A tie counts half."""
    ordered = np.sort(times)
    before, through = (ordered.searchsorted(times, side) for side in ("left", "right"))
    return (before + through) / (2 * len(times))


def periods_of(places: Floats, n_recent: int) -> Ints:
    """Three periods in the earlier half, and `n_recent` in the later."""
    starts = np.r_[_EARLY_PERIODS, np.linspace(LATER_HALF, 1, n_recent, endpoint=False)]
    return np.searchsorted(starts, places, "right")
