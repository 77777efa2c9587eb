from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from safelabel.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Texts:
    """Some rows' text, in two forms that no other row has any part in."""

    spelling: tuple[sparse.csr_array, ...]
    """Counts of terms: a matrix for each column and kind of term."""
    meaning: Floats | None
    """Sentence embeddings, of unit length."""

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        meaning = None if self.meaning is None else self.meaning[rows]
        return type(self)(tuple(counts[rows] for counts in self.spelling), meaning)

    def joined(self, other: Self) -> Self:
        pairs = zip(self.spelling, other.spelling, strict=True)
        meaning = None if self.meaning is None else np.r_[self.meaning, other.meaning]
        return type(self)(tuple(sparse.vstack(pair, format="csr") for pair in pairs), meaning)

    def fingerprints(self) -> Floats:
        """(m, k), equal for two rows only if they are spelt alike."""
        return np.column_stack([each @ np.sin(np.arange(each.shape[1])) for each in self.spelling])


@dataclass(frozen=True)
class Extras:
    baseline_features: Floats
    """(m, d') every column but text, encoded with statistics of the labeled rows alone."""
    texts: Texts | None = None
