"""Rows as named blocks of features, which is all that a learner sees of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from safelabel.arrays import Bools, Floats, Ints

Selection = Ints | Bools | slice


@dataclass(frozen=True, eq=False)
class Blocks:
    """What one fitted pipeline makes of m rows."""

    table: Floats
    """(m, d), finite. The pipeline leaves it unscaled."""
    origins: Ints
    """(d,) the column, counted from 0, that each of those features came from. The features of a
    column share one unit, so that it has one weight however wide it is."""
    ngrams: tuple[sparse.csr_array, ...] = ()
    """Counts of terms: a matrix for each text column and kind of term."""
    embedding: Floats | None = None
    """Of the text, by a sentence encoder. Each row has unit length."""

    @classmethod
    def of(cls, table: Floats, origins: Ints | None = None) -> Self:
        """By default each feature is a column of its own."""
        return cls(table, np.arange(table.shape[1]) if origins is None else origins)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        by_kind = zip(*(part.ngrams for part in parts), strict=True)
        embeddings = [part.embedding for part in parts if part.embedding is not None]
        return cls(
            np.concatenate([part.table for part in parts]),
            parts[0].origins,
            tuple(sparse.vstack(counts, format="csr") for counts in by_kind),
            np.concatenate(embeddings) if embeddings else None,
        )

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Selection) -> Self:
        ngrams = tuple(counts[rows] for counts in self.ngrams)
        embedding = None if self.embedding is None else self.embedding[rows]
        return type(self)(self.table[rows], self.origins, ngrams, embedding)

    @property
    def has_text(self) -> bool:
        return bool(self.ngrams)

    def identities(self) -> Floats:
        """(m, k), equal only for copies of a row."""
        hashes = [counts @ np.sin(np.arange(counts.shape[1])) for counts in self.ngrams]
        return np.column_stack([self.table, *hashes]) if hashes else self.table


@dataclass(frozen=True, eq=False)
class DeferredBlocks:
    """Blocks that are made a few rows at a time, as those of a whole table may not fit."""

    make: Callable[[Ints], Blocks]
    rows: Ints

    def __getitem__(self, rows: Selection) -> Self:
        return replace(self, rows=self.rows[rows])


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows for a model and for its baseline, to train on or to predict."""

    blocks: Blocks
    """From the pipeline that was fitted to all training rows."""
    for_baseline: Blocks | DeferredBlocks | None = None
    """From the one that was fitted to the labeled rows alone, if the baseline has its own."""

    @classmethod
    def of(cls, table: Floats, origins: Ints | None = None) -> Self:
        """For rows that are numbers already."""
        return cls(Blocks.of(table, origins))

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        own = [part.baseline() for part in parts if part.for_baseline is not None]
        return cls(
            Blocks.stack([part.blocks for part in parts]), Blocks.stack(own) if own else None
        )

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, rows: Selection) -> Self:
        own = self.for_baseline
        return type(self)(self.blocks[rows], None if own is None else own[rows])

    def baseline(self) -> Blocks:
        own = self.for_baseline
        if isinstance(own, DeferredBlocks):
            return own.make(own.rows)
        return self.blocks if own is None else own
