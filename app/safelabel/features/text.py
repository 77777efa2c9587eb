"""Text as features: its topics, by latent semantic analysis of TF-IDF, or its n-grams."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from safelabel.features.cells import Cells, Encoded
from safelabel.tables.inference import EMOJI, PROSE_WORDS, have_common_parts, words_per_cell
from safelabel.tables.schema import Column

_MOST_TERMS = 30_000
_CHARACTERS_TO_FIT = 30_000_000
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese, where each character and each pair counts as a word."""
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"
"""The scripts of India, whose vowels are not letters to `re`."""
_LEAST_LENGTH = 1e-3
"""A text with next to nothing of any topic stays short, where scaling would blow up its noise."""


@dataclass(frozen=True)
class Tokeniser:
    word: str
    pair: str
    """Two regular expressions. The second is tried only on text beyond ASCII."""
    most_characters: int
    """Of one cell. The start of a long document tells its subject."""

    def __call__(self, document: str) -> list[str]:
        folded = unicodedata.normalize("NFKC", document[: self.most_characters]).casefold()
        pairs = [] if folded.isascii() else re.findall(self.pair, folded)
        return re.findall(self.word, folded) + pairs


WORDS = Tokeniser(
    word=rf"(?:[^\W{_UNSPACED}]|[{_VOWEL_SIGNS}])+|[{_UNSPACED}]|[!?$€£%{EMOJI}]",
    pair=rf"(?=([{_UNSPACED}]{{2}}))",
    most_characters=20_000,
)


@dataclass(frozen=True)
class Pieces:
    """For short strings, whose parts are often run together: words, and their pieces too."""

    words: Tokeniser
    length: int

    def __call__(self, document: str) -> list[str]:
        words = self.words(document.replace("_", " "))
        spaced = (f" {word} " for word in words if len(word) >= self.length)
        return words + [
            f"#{word[start : start + self.length]}"
            for word in spaced
            for start in range(len(word) - self.length + 1)
        ]


@dataclass(frozen=True)
class Text:
    name: str
    tokeniser: Tokeniser | Pieces
    terms: tuple[str, ...]
    idf: NDArray[np.float32]
    topics: NDArray[np.float32]
    """(terms, width)"""
    least_length: float

    @classmethod
    def fit(cls, name: str, cells: pa.ChunkedArray, most_features: int, seed: int) -> Self:
        cells = cells.drop_null()
        documents = cells[:: 1 + cells.nbytes // _CHARACTERS_TO_FIT].to_pylist()
        tokeniser = _tokeniser_for(cells)
        counts = _document_counts(documents, tokeniser)
        ranked = sorted(counts, key=lambda term: (-counts[term], term))[:_MOST_TERMS]
        # A term of one document links it to no other.
        terms = tuple([term for term in ranked if counts[term] > 1] or ranked or [""])
        vectoriser = _vectoriser(tokeniser, terms)
        weights = _unit_rows(vectoriser.fit_transform(documents))
        width = min(most_features, *weights.shape)
        _, _, topics = randomized_svd(weights, width, n_iter=4, random_state=seed % 2**32)
        topics = np.ascontiguousarray(topics.T, np.float32)
        return cls(name, tokeniser, terms, vectoriser.idf_, topics, _LEAST_LENGTH)

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=self.name, type="text"), self.topics.shape[1])]

    def encode(self, cells: Cells) -> Encoded:
        documents = [cell or "" for cell in cells.strings(self.name)]
        reduced = _unit_rows(self._fitted.transform(documents)) @ self.topics
        # Unit length again, or a row would seem close to all others for having rare words.
        lengths = np.linalg.norm(reduced, axis=1, keepdims=True)
        return Encoded(reduced / np.maximum(lengths, self.least_length))

    @cached_property
    def _fitted(self) -> TfidfVectorizer:
        vectoriser = _vectoriser(self.tokeniser, self.terms)
        vectoriser.idf_ = self.idf
        return vectoriser


def shares_terms(cells: pa.ChunkedArray) -> bool:
    """Whether any term is in several documents but not in all, as none is in "order no. 17"."""
    documents = cells.drop_null()
    documents = documents[:: 1 + len(documents) // 1_000]
    counts = _document_counts(documents.to_pylist(), WORDS).values()
    return any(1 < count < len(documents) for count in counts) or have_common_parts(documents)


def _tokeniser_for(cells: pa.ChunkedArray) -> Tokeniser | Pieces:
    return WORDS if words_per_cell(cells[:2_000]) >= PROSE_WORDS else Pieces(WORDS, 3)


def _document_counts(documents: Iterable[str], tokeniser: Tokeniser | Pieces) -> Counter[str]:
    return Counter(term for document in documents for term in set(tokeniser(document)))


def _vectoriser(tokeniser: Tokeniser | Pieces, terms: tuple[str, ...]) -> TfidfVectorizer:
    return TfidfVectorizer(
        analyzer=tokeniser, vocabulary=terms, sublinear_tf=True, norm=None, dtype=np.float32
    )


def _unit_rows(weights: csr_matrix) -> csr_matrix:
    # scikit-learn rounds otherwise, which a stored model with `scaling=standard` can magnify.
    sizes = np.diff(weights.indptr)
    lengths = np.sqrt(np.add.reduceat(weights.data**2, weights.indptr[:-1][sizes > 0]))
    weights.data /= np.repeat(lengths, sizes[sizes > 0])
    return weights


@dataclass(frozen=True)
class NgramCounter:
    """Counts words, pairs of words and pieces of words. No row is needed to fit it."""

    tokeniser: Tokeniser = WORDS
    longest_piece: int = 4
    """In characters. Pieces catch endings, typing errors and scripts without spaces."""
    most_characters: int = 2_000
    """Of one text, for its pieces, of which it has several for each character."""
    buckets: int = 2**18
    """Terms are hashed into so many, which few of one job's terms then share."""

    def count(self, texts: list[str]) -> tuple[csr_array, csr_array]:
        words, pieces = self._vectorisers
        starts = [unicodedata.normalize("NFKC", text[: self.most_characters]) for text in texts]
        return csr_array(words.transform(texts)), csr_array(pieces.transform(starts))

    @cached_property
    def _vectorisers(self) -> tuple[HashingVectorizer, HashingVectorizer]:
        counting = {
            "n_features": self.buckets,
            "alternate_sign": False,
            "norm": None,
            "dtype": np.float32,
        }
        return (
            HashingVectorizer(
                tokenizer=self.tokeniser, token_pattern=None, ngram_range=(1, 2), **counting
            ),
            HashingVectorizer(analyzer="char_wb", ngram_range=(1, self.longest_piece), **counting),
        )
