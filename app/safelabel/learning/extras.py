"""What the default learner takes beside the feature matrix."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from safelabel.learning.numerics.arrays import Bools, Floats, Ints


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


class Points:
    """Scaled rows, with any text."""

    def __init__(self, features: Floats, texts: Texts | None = None) -> None:
        self.features, self.texts = features, texts

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.features[rows], self.texts and self.texts[rows])


@dataclass(frozen=True)
class Extras:
    twin_features: Floats
    """(m, d') every column but text, encoded with statistics of the labeled rows alone."""
    texts: Texts | None = None


class ExtraSource(Protocol):
    """The extras of the training rows. They are made on demand, as all at once may not fit."""

    @property
    def twin_blocks(self) -> Ints:
        """(d',) the column that each of the twin's features came from."""

    def __call__(self, rows: Ints) -> Extras: ...


@dataclass(frozen=True)
class SomeExtras:
    """Those of some of a source's rows."""

    source: ExtraSource
    rows: Ints

    @property
    def twin_blocks(self) -> Ints:
        return self.source.twin_blocks

    def __call__(self, rows: Ints) -> Extras:
        return self.source(self.rows[rows])
