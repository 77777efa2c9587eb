"""Typed columns as named blocks of features. The fitted pipeline is stored with the model.

A model fits one pipeline to all rows. The default learner fits another to the labeled rows alone,
for its baseline, and that one gives text blocks of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse, stats

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks, DeferredBlocks
from safelabel.features.categories import Category, count_levels
from safelabel.features.cells import Cells, ColumnEncoder, Encoded, TableCells
from safelabel.features.cleaning import Boilerplate, CleanCells, Placeholders
from safelabel.features.dates import MOST_DATE_FEATURES, Date, TimeOfDay, goes_round_the_clock
from safelabel.features.numbers import Numbers, Vector
from safelabel.features.screening import why_values_are_useless
from safelabel.features.sentence_encoder import EncoderId, Encoders, in_steps
from safelabel.features.text import NgramCounter, Text
from safelabel.tables.cells.quantities import CLOCK
from safelabel.tables.schema import Column, ColumnType, Notation

_ROWS_TO_FIT = 50_000
_ENOUGH_UNLABELED = 20_000
"""With so many, a column's statistics come from the unlabeled rows alone. A review of labels then
leaves those rows' features exactly as they were, and retraining can reuse its work on them."""
_VALUES_AT_ONCE = 2**21
_SMALL_TABLE_BYTES = 2**21
"""Its n-grams take some 25 times as much, and a fit would otherwise count them five times."""
_SINGLE_PRECISION_FROM = 2**22
"""A feature matrix of this many values is float32."""
_VALUES_PER_COLUMN = 2**25
_NARROWEST, _WIDEST = 32, 256
"""The features that a category or text column may have: the more rows, the fewer."""
_MOST_PAIRED, _LABELS_TO_PAIR, _FALSE_PAIRS = 6, 300, 0.02
"""Text columns, labels, and the chance that any pair's similarity wrongly seems to tell."""

Embed = Callable[[EncoderId, Sequence[str]], Floats]


@dataclass(frozen=True)
class TextBlocks:
    """Text columns as n-grams and an embedding. No row has a part in those of another."""

    columns: tuple[str, ...]
    counter: NgramCounter
    sentence_encoder: EncoderId | None
    pairs: tuple[tuple[int, int], ...] = ()
    """The places of the columns whose similarity is a feature."""

    def ngrams(self, cells: Cells) -> tuple[sparse.csr_array, ...]:
        by_column = (self.counter.count(_texts(cells, name)) for name in self.columns)
        return tuple(counts for kinds in by_column for counts in kinds)

    def embedding(self, cells: Cells, embed: Embed) -> Floats | None:
        """The columns' embeddings side by side, together of unit length."""
        if not self.sentence_encoder:
            return None
        texts = [text for name in self.columns for text in _texts(cells, name)]
        by_column = np.split(embed(self.sentence_encoder, texts), len(self.columns))
        return np.hstack(by_column) * np.float32(len(by_column) ** -0.5)

    def similarities(
        self, ngrams: Sequence[sparse.csr_array], embedding: Floats | None
    ) -> list[Floats]:
        """For each pair, (rows, measures): the cosines of its words, pieces and embeddings."""
        n_columns = len(self.columns)
        n_kinds = len(ngrams) // n_columns
        blocks: list[Sequence[Any]] = [ngrams[kind::n_kinds] for kind in range(n_kinds)]
        if embedding is not None:
            blocks.append(np.hsplit(embedding, n_columns))
        return [
            np.column_stack([_cosines(block[one], block[other]) for block in blocks])
            for one, other in self.pairs
        ]


def _cosines(these: Any, those: Any) -> Floats:
    lengths = np.sqrt((these * these).sum(axis=1) * (those * those).sum(axis=1))
    return np.asarray((these * those).sum(axis=1) / np.where(lengths > 0, lengths, 1))


def _texts(cells: Cells, name: str) -> list[str]:
    return [cell or "" for cell in cells.strings(name)]


@dataclass(frozen=True)
class Pipeline:
    parts: tuple[ColumnEncoder, ...]
    """They make the block `table`."""
    text: TextBlocks | None
    notation_json: str
    single_precision: bool
    placeholders: tuple[Placeholders, ...] = ()
    boilerplate: tuple[Boilerplate, ...] = ()

    @classmethod
    def fit(
        cls,
        values: pa.Table,
        columns: Sequence[Column],
        notation: Notation,
        *,
        seed: int = 0,
        as_they_are: bool = False,
        is_unlabeled: pa.Array | None = None,
        gaps: frozenset[str] = frozenset(),
        placeholders: tuple[Placeholders, ...] = (),
        text_blocks: bool = False,
        sentence_encoder: EncoderId | None = None,
    ) -> Self:
        """Every one of `columns` must have a value. `gaps` names those whose empty cells tell.

        `values` are without the `placeholders` already. Without `text_blocks`, a text column is
        reduced to its topics, in the block `table`.
        """
        found = (Boilerplate.find(c.name, values[c.name]) for c in columns if c.type == "text")
        boilerplate = tuple(filter(None, found))
        apart = tuple(column.name for column in columns if text_blocks and column.type == "text")
        text = TextBlocks(apart, NgramCounter(), sentence_encoder) if apart else None
        columns = [column for column in columns if column.name not in apart]
        own = {
            column.name: part
            for column in columns
            if (part := _own_encoder(column, values[column.name], notation, gaps, as_they_are))
        }

        def named(kind: ColumnType) -> list[str]:
            return [
                column.name for column in columns if column.type == kind and column.name not in own
            ]

        def sample(name: str) -> pa.ChunkedArray:
            cells = values[name].drop_null()
            if is_unlabeled is not None and len(cells) >= _ENOUGH_UNLABELED:
                unlabeled = values[name].filter(is_unlabeled).drop_null()
                cells = unlabeled if len(unlabeled) >= _ENOUGH_UNLABELED else cells
            if len(cells) <= _ROWS_TO_FIT:
                return cells
            rng = np.random.default_rng(seed)
            return cells.take(np.sort(rng.choice(len(cells), _ROWS_TO_FIT, replace=False)))

        def texts(name: str) -> pa.ChunkedArray:
            cells = sample(name)
            for shared in (each for each in boilerplate if each.name == name):
                cells = pa.chunked_array([list(map(shared.removed_from, cells.to_pylist()))])
            return cells

        most = _most_features(len(values))
        numbers = {name: sample(name).to_numpy() for name in named("number")}
        parts: tuple[ColumnEncoder, ...] = (
            Numbers.fit(numbers, as_they_are=as_they_are),
            *(Category.fit(name, values[name], most, seed) for name in named("category")),
            *(Date.fit(name, sample(name)) for name in named("date")),
            *(Text.fit(name, texts(name), most, seed) for name in named("text")),
            *(Vector.fit(name, values[name]) for name in named("vector")),
            *own.values(),
        )
        n_values = len(values) * sum(width for part in parts for _, width in part.widths)
        is_single = feature_type(n_values) is np.float32
        return cls(parts, text, notation.model_dump_json(), is_single, placeholders, boilerplate)

    def with_telling_pairs(self, labeled: pa.Table, labels: Ints, embed: Embed) -> Self:
        """Two texts' similarity is a feature where it differs between classes beyond chance."""
        if not self.text or len(self.text.columns) < 2 or not len(labels):
            return self
        pairs = tuple(combinations(range(len(self.text.columns))[:_MOST_PAIRED], 2))
        some = np.random.default_rng(0).permutation(len(labels))[:_LABELS_TO_PAIR]
        cells, classes = self._clean(TableCells(labeled.take(some))), labels[some]
        text = replace(self.text, pairs=pairs)
        by_pair = text.similarities(text.ngrams(cells), text.embedding(cells, embed))

        def tells(measure: Floats) -> bool:
            groups = [measure[classes == each] for each in np.unique(classes)]
            if len(groups) < 2 or not np.ptp(measure):
                return False
            return bool(stats.kruskal(*groups).pvalue * len(pairs) < _FALSE_PAIRS)

        telling = compress(pairs, (any(map(tells, measures.T)) for measures in by_pair))
        return replace(self, text=replace(text, pairs=tuple(telling)))

    @cached_property
    def columns(self) -> list[Column]:
        """Those of the block `table`, in the order of their features."""
        return [column for part in self.parts for column, _ in part.widths]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def types(self) -> frozenset[ColumnType]:
        return frozenset(column.type for column in self.columns)

    @cached_property
    def origins(self) -> NDArray[np.intp]:
        """For each feature, the position in `columns` of the column that it came from."""
        widths = [width for part in self.parts for _, width in part.widths]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def notation(self) -> Notation:
        return Notation.model_validate_json(self.notation_json)

    def transform(self, cells: Cells, embed: Embed) -> Blocks:
        return self._blocks(cells, self._embedding(cells, embed))

    def embedder(self, sentences: Encoders, report: Callable[[float], None]) -> Embed:
        """For a fit. An erasure finds a kept vector by its cell, so only whole cells' are kept."""
        if not self.boilerplate:
            return partial(sentences.embed_and_keep, report=report)

        def embed(encoder: EncoderId, texts: Sequence[str]) -> Floats:
            def step(some: list[str]) -> dict[str, Any]:
                return dict(zip(some, sentences.embed(encoder, some), strict=True))

            return in_steps(encoder, texts, step, report)

        return embed

    def are_blank(self, cells: Cells) -> Bools:
        """Which rows have no value in any column."""
        blank = np.ones(len(cells), bool)
        for column in self.columns:
            if column.type == "vector" or not blank.any():
                return np.zeros(len(cells), bool)
            blank &= _are_empty(column, cells)
        return blank

    def spelling(self, cells: Cells) -> Blocks:
        """All blocks but the embedding."""
        return self._blocks(cells, None)

    def defer(self, values: pa.Table, embed: Embed) -> Blocks | DeferredBlocks:
        """For a whole table. Of a large one, only the embedding, which is slow, is made now."""
        embedding = self._embedding(TableCells(values), embed)
        if self.text and values.nbytes <= _SMALL_TABLE_BYTES:
            return self._blocks(TableCells(values), embedding)

        def make(rows: Ints) -> Blocks:
            # Taking rows can cost as much as the table that they are taken from.
            first, last = rows.min(), rows.max()
            cells = TableCells(values[first : last + 1].take(rows - first))
            return self._blocks(cells, None if embedding is None else embedding[rows])

        return DeferredBlocks(make, np.arange(len(values)))

    def encode(
        self, values: pa.Table, progress: Callable[[float], None] = lambda _: None
    ) -> Encoded:
        """The block `table`, from columns as a dataset stores them and a `ValueReader` gives."""
        features = np.empty((len(values), len(self.origins)), self._dtype)
        warnings: dict[int, list[str]] = {}
        step = 1 + _VALUES_AT_ONCE // len(self.origins)
        for start in range(0, len(values), step):
            progress(start / len(values))
            encoded = self.encode_cells(TableCells(values.slice(start, step)))
            features[start : start + step] = encoded.features
            warnings |= {start + row: texts for row, texts in encoded.warnings.items()}
        return Encoded(features, warnings)

    def encode_cells(self, cells: Cells) -> Encoded:
        cells = self._clean(cells)
        pieces = [part.encode(cells) for part in self.parts]
        warnings: dict[int, list[str]] = defaultdict(list)
        for piece in pieces:
            for row, texts in piece.warnings.items():
                warnings[row] += texts
        features = np.concatenate([piece.features for piece in pieces], axis=1, dtype=self._dtype)
        return Encoded(features, dict(warnings))

    def _blocks(self, cells: Cells, embedding: Floats | None) -> Blocks:
        ngrams = self.text.ngrams(self._clean(cells)) if self.text else ()
        table: Floats = np.zeros((len(cells), 1))  # A learner needs some feature to scale.
        origins = np.arange(1)
        if self.columns:
            table, origins = self.encode_cells(cells).features, self.origins
        for measures in self.text.similarities(ngrams, embedding) if self.text else ():
            table = np.hstack([table, measures], dtype=table.dtype)
            origins = np.r_[origins, [origins[-1] + 1] * measures.shape[1]]
        return Blocks(table, origins, ngrams, embedding)

    def _embedding(self, cells: Cells, embed: Embed) -> Floats | None:
        return self.text.embedding(self._clean(cells), embed) if self.text else None

    def _clean(self, cells: Cells) -> Cells:
        if not (self.placeholders or self.boilerplate):
            return cells
        return CleanCells(cells, self.placeholders, self.boilerplate)

    @property
    def _dtype(self) -> type[np.floating[Any]]:
        return np.float32 if self.single_precision else np.float64


def _own_encoder(
    column: Column,
    cells: pa.ChunkedArray,
    notation: Notation,
    gaps: frozenset[str],
    as_they_are: bool,
) -> ColumnEncoder | None:
    """For a time of day, and for a column whose gaps are a feature."""
    name, kind = column.name, column.type
    if kind != "vector" and cells.null_count and why_values_are_useless(column, cells):
        return Gap(name, kind, None, 1.0)
    is_clock = kind == "number" and notation.units.get(name) == CLOCK and not as_they_are
    # An empty category or text is unlike any other as it is.
    if not (is_clock or (name in gaps and kind in ("number", "date"))):
        return None
    known = cells.drop_null()
    known = known[:: 1 + len(known) // _ROWS_TO_FIT]
    own: ColumnEncoder
    if kind == "date":
        own = Date.fit(name, known)
    elif is_clock and goes_round_the_clock(known.to_numpy()):
        own = TimeOfDay(name, float(np.median(known)))
    else:
        own = Numbers.fit({name: known.to_numpy()}, as_they_are=as_they_are)
    return Gap.fit(column, own, known) if name in gaps else own


def feature_type(n_values: int) -> type[np.floating[Any]]:
    return np.float32 if n_values >= _SINGLE_PRECISION_FROM else np.float64


def expected_width(column: Column, some: pa.ChunkedArray, notation: Notation, n_rows: int) -> int:
    """About how many features a column of `n_rows` will have, from `some` of its cells."""
    if column.type == "category":
        return min(len(count_levels(some)), _most_features(n_rows))
    return {
        "number": 3 if notation.units.get(column.name) == CLOCK else 1,
        "date": MOST_DATE_FEATURES,
        "text": _most_features(n_rows),
        "vector": notation.vector_lengths.get(column.name, 0),
        "ignore": 0,
    }[column.type]


def _most_features(n_rows: int) -> int:
    return min(max(_VALUES_PER_COLUMN // n_rows, _NARROWEST), _WIDEST)


@dataclass(frozen=True)
class Gap:
    """Whether a cell is empty, as a feature beside its column's others or in place of them."""

    name: str
    type: ColumnType
    values: ColumnEncoder | None
    """None where the values themselves tell nothing."""
    size: float
    """Twice the values' spread, since a column's features are scaled together."""

    @classmethod
    def fit(cls, column: Column, values: ColumnEncoder, sample: pa.ChunkedArray) -> Self:
        features = values.encode(TableCells(pa.table({column.name: sample}))).features
        spread = float(np.sqrt(features.var(axis=0).sum()))
        return cls(column.name, column.type, values, 2 * spread or 1.0)

    @property
    def widths(self) -> list[tuple[Column, int]]:
        width = self.values.widths[0][1] if self.values else 0
        return [(Column(name=self.name, type=self.type), width + 1)]

    def encode(self, cells: Cells) -> Encoded:
        gaps = self.size * _are_empty(self, cells)[:, None]
        if not self.values:
            return Encoded(gaps)
        return Encoded(np.hstack([self.values.encode(cells).features, gaps]))


def _are_empty(column: Column | Gap, cells: Cells) -> Bools:
    if column.type == "number":
        return np.isnan(cells.numbers((column.name,))[:, 0])
    if column.type == "date":
        return np.isnan(cells.days(column.name))
    return np.array([cell is None for cell in cells.strings(column.name)], bool)
