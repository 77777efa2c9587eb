"""One kernel over a row's table columns, the meaning of its text, and its spelling."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.centres import Centres
from safelabel.learning.extras import Points


@dataclass(frozen=True)
class Likeness:
    """Σ scale exp(−rate d²) over some of the views `table`, `meaning` and `spelling`."""

    views: tuple[str, ...]
    rates: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def of(cls, shares: dict[str, float], sharpness: float, distances: dict[str, Floats]) -> Self:
        """From the distances between the centres. Each view varies as much as its share."""
        views = tuple(view for view, share in shares.items() if share)
        # On texts of unit length, that makes the kernel exp(sharpness × cosine).
        typical = {
            view: float(distances[view].mean()) or 1.0 if view == "table" else 2.0 for view in views
        }
        rates = tuple(sharpness / typical[view] for view in views)
        spreads = [
            1 - float(np.exp(-rate * distances[view]).mean())
            for view, rate in zip(views, rates, strict=True)
        ]
        # A view that is constant but for rounding must not have that rounding magnified.
        scales = (
            shares[view] / spread if spread > 1e-3 else 0.0
            for view, spread in zip(views, spreads, strict=True)
        )
        return cls(views, rates, tuple(scales))

    def __call__(self, distances: dict[str, Floats], overwrite: bool = False) -> Floats:
        parts = []
        for view, rate, scale in zip(self.views, self.rates, self.scales, strict=True):
            part = np.multiply(distances[view], -rate, out=distances[view] if overwrite else None)
            parts.append(np.multiply(np.exp(part, out=part), scale, out=part))
        kernel: Floats = sum(parts[1:], parts[0])
        return kernel

    def between(self, rows: Points, centres: Centres) -> Floats:
        # In place, since fresh memory costs more than the exponentials.
        return self({view: centres.distances(rows, view) for view in self.views}, overwrite=True)
