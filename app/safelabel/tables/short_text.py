"""Short strings whose parts repeat, such as titles, addresses and paths, unlike serial numbers."""

import re
import unicodedata
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

EMOJI = "\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
PROSE_WORDS = 3

_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+"
_PARTS = re.compile(rf"[^\W_]+|[{EMOJI}]")
_PIECES = re.compile(r"(?=(^[^\W\d_]+|[^\W\d_]{4}|[^\x00-\u052f]{2}))")
"""Where there are no spaces: the first letters, any four, or two of a script that has many."""
_FEWEST_DISTINCT, _MOST_JUDGED = 20, 2_000
_LEAST_NEW = 1 / 3
"""The share of cells that no other repeats, which is how often a new row would be unknown."""
_MOST_WORDS_PER_CELL = 0.7
_RAREST, _COMMONEST = 0.005, 0.9
"""The shares of cells between which a part links some rows, and sets them apart from others."""


def is_prose(text: pa.Array) -> bool:
    """Free text has several words to a cell, and seldom repeats a cell."""
    words, distinct = words_per_cell(text), pc.count_distinct(text).as_py()
    return bool(
        words >= PROSE_WORDS and (distinct > len(text) / 2 or (words >= 6 and distinct > 50))
    )


def words_per_cell(text: pa.Array | pa.ChunkedArray) -> float:
    return float(pc.mean(pc.count_substring_regex(text, _WORD)).as_py() or 0)


def is_text(text: pa.Array) -> bool:
    """Whether more is learned from the cells' parts than from whole cells as categories."""
    if is_prose(text):
        return True
    tally = pc.value_counts(text)
    n_single = pc.equal(tally.field("counts"), 1).true_count
    distinct = tally.field("values")
    if len(distinct) < _FEWEST_DISTINCT:
        return False
    is_open = n_single >= _LEAST_NEW * len(text)
    return (is_open or _are_combinations(distinct)) and have_common_parts(distinct)


def _are_combinations(distinct: pa.Array) -> bool:
    """Whether the cells are made of fewer words than there are cells, like brands times wares."""
    cells = distinct[:_MOST_JUDGED].to_pylist()
    words = {word for cell in cells for word in _PARTS.findall(cell[:200])}
    return len(words) < _MOST_WORDS_PER_CELL * len(cells) and any(map(str.isalpha, words))


def have_common_parts(distinct: pa.Array | pa.ChunkedArray) -> bool:
    cells = [_parts(cell) for cell in distinct[:: 1 + len(distinct) // _MOST_JUDGED].to_pylist()]
    counts = Counter(part for parts in cells for part in parts)
    fewest, most = max(3, _RAREST * len(cells)), _COMMONEST * len(cells)
    linking = {part for part, count in counts.items() if fewest <= count <= most}
    return 2 * sum(not linking.isdisjoint(parts) for parts in cells) > len(cells)


def _parts(cell: str) -> set[str]:
    folded = unicodedata.normalize("NFKC", cell[:200]).casefold()
    # The letters of a hash or a UUID fall into short runs that repeat by chance.
    pieces = [] if re.fullmatch(r"[-\da-f]{8,}", folded) else _PIECES.findall(folded)
    return {*_PARTS.findall(folded), *pieces}
