"""Embeddings: arrays of numbers, or text like `[0.1, 0.2]`, `[0.1 0.2]` or `{0.1,0.2}`."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells.column import RawColumn, without_missing
from safelabel.tables.cells.numbers import LARGEST

VECTOR = pa.list_(pa.float32())

_BRACKETED = r"^[\[{][-+\d\s.,eE]*[\]}]$"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def to_vectors(cells: RawColumn, length: int | None) -> pa.Array:
    """All have `length` numbers, or if that is None as many as the first. An empty one is null."""
    vectors = cells.values if cells.are_vectors else _from_text(cells)
    vectors = pc.if_else(pc.equal(pc.list_value_length(vectors), 0), None, vectors)
    length = length or first_length(vectors)
    wrong = pc.not_equal(pc.list_value_length(vectors), length or 0)
    cells.refuse(wrong, f"does not have {length} numbers, as the column's other vectors do")
    sizes = pc.abs(vectors.flatten().cast(pa.float64(), safe=False))
    sound = pc.less_equal(sizes, LARGEST).fill_null(False)
    _refuse_any(cells, vectors, pc.invert(sound), "has a missing or infinite number")
    return vectors.cast(VECTOR, safe=False)


def first_length(vectors: pa.Array) -> int | None:
    lengths = pc.list_value_length(vectors).drop_null()
    return int(lengths[0].as_py()) if len(lengths) else None


def is_vector(cell: str) -> bool:
    return bool(re.match(_BRACKETED, cell))


def _from_text(cells: RawColumn) -> pa.Array:
    text = without_missing(cells.text)
    cells.refuse(pc.invert(pc.match_substring_regex(text, _BRACKETED)), "is not a list of numbers")
    spaced = pc.replace_substring(pc.ascii_trim(text, "[]{}"), ",", " ")
    inner = pc.ascii_trim_whitespace(spaced)
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(inner, ""), None, inner))
    try:
        return words.cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        odd = pc.invert(pc.match_substring_regex(words.flatten(), _NUMBER))
        _refuse_any(cells, words, odd, "is not a whole list of numbers")
        raise


def _refuse_any(cells: RawColumn, lists: pa.Array, faulty_items: pa.Array, fault: str) -> None:
    if (item := pc.index(faulty_items, True).as_py()) >= 0:
        cells.refuse_at(pc.list_parent_indices(lists)[item].as_py(), fault)
