"""Telling a column's type from its cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells import quantities
from safelabel.tables.cells.column import RawColumn, without_missing
from safelabel.tables.cells.dates import is_date
from safelabel.tables.cells.numbers import is_number, is_vector
from safelabel.tables.names import name_key, name_words, quote_some
from safelabel.tables.schema import ColumnType
from safelabel.tables.source import Source
from safelabel.tables.spellings import Spelling

_MOST_CELLS_PER_COLUMN = 20_000
_MOST_CELLS = 2_000_000
_MOST_BYTES_PER_COLUMN = 2**22
_TESTS: dict[ColumnType, Callable[[str], bool]] = {
    "number": is_number,
    "date": is_date,
    "vector": is_vector,
}
_CODE_WORDS = {"code", "cd", "zip", "zipcode", "postcode", "plz", "id", "type", "category", "sku"}
_CELLS_TO_SHOW_CODES = 2_000
_BITS = pa.array(["0", "1", "0.0", "1.0"])
_MEDIA_FILE = (
    r"\.(jpe?g|png|gif|bmp|tiff?|webp|hei[cf]|avif|svg|dcm|nii(\.gz)?|p[gpb]m"
    r"|wav|mp3|flac|ogg|opus|m4a|aac|aiff?|wma|mp4|mov|avi|mkv|webm)([?#]\S*)?$|^data:(image|audio)/"
)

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


class Guess(NamedTuple):
    type: ColumnType
    unit: str | None = None


def infer_types(source: Source, names: Sequence[str], warnings: list[str]) -> dict[str, Guess]:
    """From each column's first cells that have a value. A column with none is `ignore`."""
    wanted = min(_MOST_CELLS_PER_COLUMN, _MOST_CELLS // max(len(names), 1))
    guesses: dict[str, Guess] = {}
    samples = {name: pa.array([], pa.string()) for name in names}
    for chunk in source:
        for name in list(samples):
            cells = chunk.cells(name)
            if not len(samples[name]) and (guess := _stated(cells, source)):
                guesses[name] = guess
                del samples[name]
                continue
            more = without_missing(cells.text).drop_null()[: wanted - len(samples[name])]
            samples[name] = sample = pa.concat_arrays([samples[name], more])
            if len(sample) >= wanted or sample.nbytes > _MOST_BYTES_PER_COLUMN:
                guesses[name] = _infer(name, samples.pop(name), source, warnings)
        if not samples:
            break
    return guesses | {name: _infer(name, text, source, warnings) for name, text in samples.items()}


def _stated(cells: RawColumn, source: Source) -> Guess | None:
    """The type that the file itself gives its cells, if it has types."""
    if cells.values.is_null(nan_is_null=True).false_count == 0:
        return None
    marked = source.stated_types.get(name_key(cells.name))
    if cells.are_numbers:
        return Guess(marked or "number")
    if cells.are_durations:
        return Guess("number", quantities.CLOCK)
    if cells.are_opaque:
        return Guess("ignore")
    return Guess("date") if cells.are_dates else Guess("vector") if cells.are_vectors else None


def _infer(name: str, text: pa.Array, source: Source, warnings: list[str]) -> Guess:
    if len(text) == 0:
        return Guess("ignore")
    marked = source.stated_types.get(name_key(name))
    if marked == "text":
        return Guess("text")
    with suppress(pa.ArrowInvalid):
        text.cast(pa.float64())
        return Guess("category" if marked or _are_codes(text) else "number")
    counts = value_counts(text)
    with_digits = [cell for cell in counts if re.search(r"[\d\[]|^[-+]?(?i:inf|infinity)$", cell)]
    n_warnings = len(warnings)
    for kind, test in _TESTS.items():
        fitting = list(filter(test, with_digits))
        share = sum(counts[cell] for cell in fitting) / len(text)
        if share <= 0.5 or (marked and kind == "number"):
            continue
        if _strays_are_mistakes(share, len(text), len(fitting), len(counts) - len(fitting)):
            return Guess(kind)
        stray = next(cell for cell in counts if not test(cell))
        warnings.append(
            f"Column {name!r} was not taken as `{kind}`, because of cells like {stray!r:.60}. "
            "The dataset's `columns` declares its type."
        )
    if not marked and len(warnings) == n_warnings and 2 * len(with_digits) > len(counts):
        if unit := quantities.unit_shown(counts):
            return Guess("number", unit)
        warnings += _mixed_units(name, counts)
    return Guess("text" if is_text(text) else "category")


def _strays_are_mistakes(share: float, n_cells: int, n_fitting: int, n_strays: int) -> bool:
    """A word among measurements is a mistake. Among a few codes, like 0, 1, 2, 3+, it is not."""
    is_lone = round((1 - share) * n_cells) <= 1 and n_fitting > 2
    return share >= 0.98 or is_lone or (share >= 0.9 and n_fitting > 20 and n_strays <= 5)


def _are_codes(text: pa.Array) -> bool:
    """Postcodes and the like: digits only, with leading zeros that a number would lose."""
    return bool(
        pc.ascii_is_decimal(text).false_count == 0
        and pc.match_substring_regex(text, r"^0\d\d").true_count
    )


def _mixed_units(name: str, counts: dict[str, int]) -> list[str]:
    some = dict(list(counts.items())[:200])
    units = quantities.units_among(some)
    if 2 * units.total() <= sum(some.values()) or len(some) < 10:
        return []
    usual = units.most_common(1)[0][0]
    stray = next((cell for cell in counts if usual not in quantities.units_among({cell: 1})), "")
    return [
        f"Column {name!r} was not taken as {quantities.described(usual)}, because of cells like "
        f"{stray!r:.60}. Write those like the others, or leave them empty."
    ]


def value_counts(text: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    tally = pc.value_counts(text)
    return dict(zip(tally.field(0).to_pylist(), tally.field(1).to_pylist(), strict=True))


def declared_unit(source: Source, name: str) -> str | None:
    """That of a column which is declared to hold numbers."""
    for cells in (chunk.cells(name) for chunk in source):
        if cells.are_durations:
            return quantities.CLOCK
        if len(text := without_missing(cells.written).drop_null()[:_MOST_CELLS_PER_COLUMN]):
            with suppress(pa.ArrowInvalid):
                text.cast(pa.float64())
                return None
            return quantities.unit_shown(value_counts(text), is_declared=True)
        if cells.are_numbers:
            break
    return None


def spelling_shown(cells: RawColumn, kind: ColumnType) -> Spelling | None:
    """Of a category, or of numbers that are all 0 or 1."""
    if kind == "number":
        with suppress(pa.ArrowException):
            # The first cells rule out nearly every column of measurements.
            for some in (cells.with_values(cells.values[:50]), cells):
                if pc.is_in(without_missing(some.text).drop_null(), _BITS).false_count:
                    return None
            return Spelling(truths=("0", "1"))
    if kind != "category":
        return None
    distinct = without_missing(cells.text).drop_null().unique()
    return Spelling.of(distinct[:_MOST_CELLS_PER_COLUMN].to_pylist())


def names_files(text: pa.Array | pa.ChunkedArray) -> bool:
    """Whether the cells are paths or addresses of images, sounds or films."""
    some = text[:_MOST_JUDGED].drop_null()
    named = pc.sum(pc.match_substring_regex(some, _MEDIA_FILE, ignore_case=True)).as_py()
    return bool(named and named >= 0.9 * len(some))


def files_note(names: Sequence[str]) -> str:
    return (
        f"The cells of {quote_some(names)} are paths of images, audio or video. The files were not "
        "opened, so a model sees only their names. Send their embeddings instead, as a column of "
        "vectors."
    )


def code_hints(source: Source, names: Sequence[str]) -> list[str]:
    """For columns of numbers that may stand for things, and not for amounts."""
    first = next(iter(source))
    if not (likely := [name for name in names if _look_like_codes(first.cells(name))]):
        return []
    return [
        f"Taken as numbers, though they look like codes: {quote_some(likely)}. If their order "
        "means nothing, declare them in the dataset's `columns`, such as "
        f'{{"{likely[0]}": "category"}}.'
    ]


def _look_like_codes(cells: RawColumn) -> bool:
    """Whole numbers that repeat, and are so named, or are few, far apart and of one length."""
    try:
        numbers = cells.values[:_CELLS_TO_SHOW_CODES].drop_null()
        if numbers.type == pa.string():
            numbers = numbers.filter(pc.not_equal(numbers, ""))
        codes = np.unique(numbers.cast(pa.int64()))
    except pa.ArrowException:
        return False
    if not 3 <= len(codes) <= len(numbers) / 2 or codes[0] < 0:
        return False
    if _CODE_WORDS.intersection(name_words(cells.name)[-1:]):
        return True
    is_sparse = np.median(np.diff(codes)) > 3 and (np.diff(codes) % 5 > 0).mean() > 0.5
    is_one_length = len(str(codes[0])) == len(str(codes[-1])) > 2
    return bool(is_sparse and is_one_length and len(codes) <= len(numbers) / 4)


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


def is_prose(text: pa.Array) -> bool:
    """Free text has several words to a cell, and seldom repeats a cell."""
    words, distinct = words_per_cell(text), pc.count_distinct(text).as_py()
    return bool(
        words >= PROSE_WORDS and (distinct > len(text) / 2 or (words >= 6 and distinct > 50))
    )


def words_per_cell(text: pa.Array | pa.ChunkedArray) -> float:
    return float(pc.mean(pc.count_substring_regex(text, _WORD)).as_py() or 0)


def _are_combinations(distinct: pa.Array) -> bool:
    """Whether the cells are made of fewer words than there are cells, like brands times wares."""
    cells = distinct[:_MOST_JUDGED].to_pylist()
    words = {word for cell in cells for word in _PARTS.findall(cell[:200])}
    return len(words) < _MOST_WORDS_PER_CELL * len(cells) and any(map(str.isalpha, words))


def have_common_parts(distinct: pa.Array | pa.ChunkedArray) -> bool:
    """As titles, addresses and paths have, unlike serial numbers."""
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
