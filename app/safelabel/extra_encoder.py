"""From a table's cells to what the default learner takes beside the feature matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from safelabel.learning.extras import Extras, Texts
from safelabel.learning.numerics.arrays import Floats, Ints
from safelabel.sentences.encoder import EncoderId
from safelabel.tabular.encoder import Encoder
from safelabel.tabular.features.protocol import Cells
from safelabel.tabular.features.spelling import Spelling
from safelabel.tabular.features.table_cells import TableCells
from safelabel.tabular.schema import Column, Notation

Embed = Callable[[EncoderId, Sequence[str]], Floats]


@dataclass(frozen=True)
class ExtraEncoder:
    """Fitted to the labeled rows alone."""

    table: Encoder | None
    """Of every usable column but text, if there is one."""
    text_columns: tuple[str, ...]
    spelling: Spelling
    sentence_encoder: EncoderId | None

    @classmethod
    def fit(
        cls,
        labeled: pa.Table,
        columns: Sequence[Column],
        sentence_encoder: EncoderId | None,
        seed: int,
        as_they_are: bool,
        gaps: frozenset[str] = frozenset(),
        units: dict[str, str] | None = None,
    ) -> Self:
        others = [column for column in columns if column.type != "text"]
        notation = Notation(units=units or {})
        table = (
            Encoder.fit(labeled, others, notation, seed=seed, as_they_are=as_they_are, gaps=gaps)
            if others
            else None
        )
        texts = tuple(column.name for column in columns if column.type == "text")
        return cls(table, texts, Spelling(), sentence_encoder)

    def meaning(self, cells: Cells, embed: Embed) -> Floats | None:
        """The columns' embeddings side by side, together of unit length."""
        if not self.sentence_encoder:
            return None
        texts = [text for name in self.text_columns for text in _texts(cells, name)]
        by_column = np.split(embed(self.sentence_encoder, texts), len(self.text_columns))
        return np.hstack(by_column) * np.float32(len(by_column) ** -0.5)

    def encode(self, cells: Cells, meaning: Floats | None) -> Extras:
        features = (
            self.table.encode_cells(cells).features if self.table else np.zeros((len(cells), 1))
        )
        counts = [
            each for name in self.text_columns for each in self.spelling.count(_texts(cells, name))
        ]
        return Extras(features, Texts(tuple(counts), meaning) if counts else None)


@dataclass(frozen=True)
class TrainingExtras:
    encoder: ExtraEncoder
    values: pa.Table
    meaning: Floats | None

    @classmethod
    def of(cls, encoder: ExtraEncoder, values: pa.Table, embed: Embed) -> Self:
        return cls(encoder, values, encoder.meaning(TableCells(values), embed))

    @property
    def twin_blocks(self) -> Ints:
        return self.encoder.table.blocks if self.encoder.table else np.zeros(1, dtype=np.intp)

    def __call__(self, rows: Ints) -> Extras:
        # Taking rows can cost as much as the table that they are taken from.
        first, last = rows.min(), rows.max()
        cells = TableCells(self.values[first : last + 1].take(rows - first))
        return self.encoder.encode(cells, None if self.meaning is None else self.meaning[rows])


def _texts(cells: Cells, name: str) -> list[str]:
    return [cell or "" for cell in cells.strings(name)]
