"""Text that was saved without its quotes, and so runs on into the cells after it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from safelabel.errors import InvalidInputError
from safelabel.tables.cells.numbers import is_number
from safelabel.tables.formats.header import Row, is_blank

_FEW_ROWS, _MOST_SHARE = 10, 0.25
_LEAST_WORDS = 3


class Spills:
    def __init__(self, width: int, head: Sequence[Row], separator: str) -> None:
        self._width, self._head, self._separator = width, head, separator
        self._first = self._count = 0

    def mended(self, row: Row, number: int) -> Row:
        """With its text in one cell again, if the cells after that are then as in other rows."""
        end = len(row)
        while end > self._width and is_blank(row[end - 1]):
            end -= 1
        if end == self._width or (start := self._text_column) is None:
            return row
        stop = start + 1 + end - self._width
        after = list(enumerate(row[stop:end], start + 1))
        if not all(self._fits(*cell) for cell in after) or (
            after and all(self._fits(column, row[column]) for column, _ in after)
        ):
            return row
        self._first, self._count = self._first or number, self._count + 1
        parts = ("" if cell is None else str(cell).strip() for cell in row[start:stop])
        return [*row[:start], f"{self._separator} ".join(parts), *row[stop:end]]

    def warnings(self, names: Sequence[str], n_rows: int) -> list[str]:
        if not self._count or self._text_column is None:
            return []
        if self._count > max(_FEW_ROWS, _MOST_SHARE * n_rows):
            raise InvalidInputError(
                f"Row {self._first} and {self._count - 1:,} others have cells that the header does "
                f"not name. Name them, or quote the cells of {names[self._text_column]!r}."
            )
        return [
            f"Text that spilled into unnamed columns was joined to {names[self._text_column]!r} "
            f"again, in {self._count:,} rows from row {self._first}. If it is a column of its own, "
            "name it in the header."
        ]

    @cached_property
    def _columns(self) -> list[list[str]]:
        """The cells of the first rows that did not spill."""
        width = self._width
        sound = [row for row in self._head if all(map(is_blank, row[width:]))]
        return [
            [str(row[i]).strip() for row in sound if i < len(row) and not is_blank(row[i])]
            for i in range(width)
        ]

    @cached_property
    def _text_column(self) -> int | None:
        words = [len(" ".join(cells).split()) / (len(cells) or 1) for cells in self._columns]
        prose = [column for column, mean in enumerate(words) if mean >= _LEAST_WORDS]
        return prose[0] if len(prose) == 1 else None

    def _fits(self, column: int, cell: Any) -> bool:
        seen, text = self._columns[column], str(cell).strip()
        return is_blank(cell) or text in seen or (is_number(text) and any(map(is_number, seen)))
