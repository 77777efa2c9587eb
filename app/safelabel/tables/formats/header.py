"""Finding the row that names the columns, below whatever a report puts above it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from safelabel.errors import InvalidInputError
from safelabel.tables.cells.column import MISSING
from safelabel.tables.cells.dates import is_date
from safelabel.tables.cells.numbers import is_number
from safelabel.tables.names import name_key, tidy
from safelabel.tables.source import Expected

Row = Sequence[Any]

NO_HEADER_ADVICE = "If the table has no header, send it with the option `header_row=0`."

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
"""What pandas calls a column that has no name."""

_MOST_SUBHEADERS, _FEWEST_BELOW = 3, 3
_LAST_SUBHEADER = re.compile(r"""\{\s*["']ImportId["']\s*:|Open-Ended Response$""")
"""As Qualtrics and SurveyMonkey write it."""
_CODE = re.compile(r"\S*\d\S*")
_QUESTION = re.compile(r".*[?:？]|response|\S+( \S+){3,}", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[^\w\s]\w?|[a-zµ]{1,3}(/\w+)?")
_NO_VALUE = {*MISSING, "", "unknown", "missing", "inf", "-inf", "infinity"}


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_unnamed(name: str) -> bool:
    return not name_key(name) or bool(_PLACEHOLDER.fullmatch(name))


def column_names(row: Row) -> list[str]:
    names = ["" if cell is None else tidy(str(cell)) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names


def find_header(head: Sequence[Row], expected: Expected) -> int:
    """Its position among the first rows, of which one at least is not empty."""
    filled = [sum(not is_blank(cell) for cell in row) for row in head]
    # The median, so that a row with too many cells does not make the header look like a title.
    counts = sorted(count for count in filled if count > 1) or [1]
    usual = counts[len(counts) // 2]
    first_full = next(
        position
        for position, row in enumerate(head)
        if filled[position] and filled[position] + is_blank(row[0]) >= usual
    )

    def known_names(position: int) -> int:
        return len(expected.keys.intersection(map(name_key, column_names(head[position]))))

    def merit(position: int) -> tuple[int, bool]:
        stands_apart = 0 in filled[position:first_full]
        return known_names(position), not stands_apart

    candidates = [
        position
        for position, count in enumerate(filled)
        if position == first_full
        or (position < first_full and (2 * count > usual or known_names(position) > 1))
        or (position > first_full and count and not filled[position - 1])
        or (len(head[position]) != len(head[first_full]) and known_names(position))
    ]
    return max(candidates, key=merit)


def count_subheaders(below: Sequence[Row]) -> int:
    """The rows of question text or units that come first under a header."""
    first = [column_names(row) for row in below[:_MOST_SUBHEADERS]]
    for count, cells in enumerate(first, 1):
        if any(map(_LAST_SUBHEADER.match, cells)):
            return count
    most = min(_MOST_SUBHEADERS, len(below) - _FEWEST_BELOW)
    for count in range(most, 0, -1):
        if all(_describes(cells, below[count:]) for cells in first[count - 1 :: -1]):
            return count
    return 0


def _describes(cells: list[str], rows: Sequence[Row]) -> bool:
    """Whether no cell is like the values in its column, and enough are clearly unlike them."""
    filled = {at: cell for at, cell in enumerate(cells) if cell.lower() not in _NO_VALUE}
    n_unlike = 0
    for at, cell in filled.items():
        column = (tidy(str(row[at])) for row in rows if at < len(row) and not is_blank(row[at]))
        values = [value for value in column if value.lower() not in _NO_VALUE]
        if cell in values or is_number(cell.lstrip("<>≤≥~ ")) or is_date(cell):
            return False
        if values and all(is_number(value) or is_date(value) for value in values):
            n_unlike += 1
        elif values and all(map(_CODE.fullmatch, values)):
            if _CODE.fullmatch(cell):
                return False
            n_unlike += 1
        elif 2 * len(set(values)) <= len(values) and _QUESTION.fullmatch(cell):
            n_unlike += not any(map(_QUESTION.fullmatch, values))
    if n_unlike != 1 or len(rows[0]) < 2:
        return n_unlike > 1
    words = list(filled.values())
    are_questions = all(map(_QUESTION.fullmatch, words)) and "?" in "".join(words)
    return are_questions or all(map(_UNIT.fullmatch, words))


def with_choices_named(header: Row, choices: Row) -> Row:
    """A question names only the first of its columns, and the row below has each one's choice."""
    names, question = list(header), ""
    for at, choice in enumerate(column_names(choices)):
        names += [None] * (at + 1 - len(names))
        if not is_blank(names[at]):
            question = str(names[at])
        elif question and choice:
            names[at] = f"{question[:150]}: {choice[:100]}"
    return names


def with_repeats_numbered(names: list[str], expected: Expected) -> list[str]:
    """`Labels`, `Labels (2)` and so on. Which of two ids or labels is meant cannot be told."""
    keys = {name_key(expected.id_column), name_key(expected.label_column or "")}
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[key := name_key(name)] += 1
        is_repeat = seen[key] > 1 and not (key in keys or is_unnamed(name) or _is_value(name))
        numbered.append(f"{name} ({seen[key]})" if is_repeat else name)
    return numbered


def numbered_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def check_is_header(header: Row, number: int, below: Sequence[Row]) -> list[str]:
    """A warning if a header with no known name looks like the rows below it, or a refusal."""
    names = column_names(header)
    if _is_data(names):
        raise InvalidInputError(
            f"Row {number} holds numbers where the names of the columns should be. "
            f"{NO_HEADER_ADVICE} If those are the names, say so with `header_row={number}`."
        )
    for position, name in enumerate(names):
        cells = [tidy(str(row[position])) for row in below if position < len(row)]
        is_value = _is_value(name) and not _are_counting(names)
        if name and (name in cells or (is_value and any(map(_is_value, cells)))):
            return [
                f"Row {number} was taken as the header, but {name!r:.60} looks like a value. "
                f"{NO_HEADER_ADVICE}"
            ]
    return []


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell[:100])) or is_date(cell)


def _numbers_among(names: list[str]) -> list[str]:
    return [name for name in names if _NUMBER.fullmatch(name[:100])]


def _are_counting(names: list[str]) -> bool:
    """As pandas names the columns of an array."""
    numbers = _numbers_among(names)
    counts = ([str(n) for n in range(start, start + len(numbers))] for start in (0, 1))
    return (len(numbers) > 1 or numbers == names) and numbers in counts


def _is_data(names: list[str]) -> bool:
    numbers = _numbers_among(names)
    return (
        2 * len(numbers) >= len(names)
        and numbers not in (["0"], ["1"])
        and not _are_counting(names)
    )
