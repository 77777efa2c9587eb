"""Rows of cells under a header, as in a CSV file or a sheet. Row numbers are a spreadsheet's."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from safelabel.errors import InvalidInputError
from safelabel.tables.cells.numbers import is_number
from safelabel.tables.formats.header import (
    NO_HEADER_ADVICE,
    Row,
    check_is_header,
    column_names,
    count_subheaders,
    find_header,
    is_blank,
    is_unnamed,
    numbered_names,
    with_choices_named,
    with_repeats_numbered,
)
from safelabel.tables.formats.records import to_array
from safelabel.tables.limits import CHARACTERS_PER_CHUNK, rows_per_chunk
from safelabel.tables.names import quote_some, require_names
from safelabel.tables.source import Source

HEAD_ROWS = 50
_MOST_WARNINGS = 3

_TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)

_FEW_ROWS, _MOST_SHARE = 10, 0.25
"""In more rows than that, extra cells are a column that the header lacks, not unquoted text."""
_LEAST_WORDS = 3
_NEARLY_ALL, _FEWEST_SHORT = 0.75, 3


def read(rows: Iterator[Row], header_row: int | None, source: Source, *, is_text: bool) -> None:
    head = []
    for row in islice(rows, (header_row or 0) + HEAD_ROWS):
        source.limits.check_shape(0, len(row))
        head.append(row)
    if header_row and len(head) < header_row:
        raise InvalidInputError(f"header_row: the table has only {len(head)} rows.")
    if all(map(_is_empty, head[: header_row or None])):
        raise InvalidInputError(
            "The table has no rows at its top. The option `header_row` says where the header is."
            if head
            else "The file is empty."
        )
    position = _header_position(head, header_row, source)
    places = [at for at in range(position + 1, len(head)) if not _is_empty(head[at])]
    below, start = [head[at] for at in places], position + 1
    header = head[position] if position >= 0 else numbered_names(_width(below, source))
    if position >= 0 and (count := count_subheaders(below)):
        source.warnings += [
            f"Row {at + 1} describes the columns under the header, and was skipped: "
            f"{quote_some(filter(None, column_names(head[at])), 2)}. If it is a row of values, "
            "move it further down."
            for at in places[:count]
        ]
        header = with_choices_named(header, below[0])
        below, start = below[count:], places[count - 1] + 1
    _Body(header, below, source, is_text).read(enumerate(chain(head[start:], rows), start + 1))


def _header_position(head: list[Row], header_row: int | None, source: Source) -> int:
    """-1 where there is none."""
    if header_row is not None:
        return header_row - 1
    position = find_header(head, source.expected)
    header, below = head[position], head[position + 1 :]
    if not any(name in source.expected for name in column_names(header)):
        if all(name in source.expected for name in numbered_names(2)):
            source.warnings.append(
                "The table was read without a header, like those before it. The option "
                "`header_row` names one."
            )
            return -1
        source.warnings += check_is_header(header, position + 1, [r for r in below if r != header])
    if not all(map(_is_empty, head[:position])):
        source.warnings.append(
            f"The header was taken to be row {position + 1}, and the rows above it were skipped. "
            "The option `header_row` names another."
        )
    return position


def _width(head: list[Row], source: Source) -> int:
    """Of a table without a header. The rows of a sheet end at their last value."""
    if source.separator:
        return len(column_names(head[0])) if source.separator == " " else len(head[0])
    width = max(map(len, head))
    while f"column_{width + 1}" in source.expected:
        width += 1
    return width


def _fewest_cells(names: list[str], head: list[Row], source: Source) -> int:
    """A header may name last columns that are yet to be filled in. A few short rows are damaged."""
    lengths = list(map(len, head))
    shortest = min(lengths, default=0)
    if (
        shortest < 2
        or max(lengths) > len(names)
        or lengths.count(shortest) < _NEARLY_ALL * len(head)
    ):
        return len(names)
    is_chance = len(head) < _FEWEST_SHORT and any(n in source.expected for n in names[shortest:])
    return len(names) if is_chance else shortest


class _Body:
    """The rows below the header, gathered into chunks."""

    def __init__(self, header: Row, head: list[Row], source: Source, is_text: bool) -> None:
        given = column_names(header)
        self._names = with_repeats_numbered(given, source.expected)
        source.repeats = [name for name, own in zip(self._names, given, strict=True) if name != own]
        # Where the names are numbers, a row of the same numbers is data.
        self._header = header if re.search(r"[^\W\d]", "".join(self._names)) else None
        self._n_decorations = 0
        self._source, self._is_text = source, is_text
        self._kept = [i for i, name in enumerate(self._names) if not is_unnamed(name)]
        if not self._kept:
            raise InvalidInputError("The header names no column. See the option `header_row`.")
        try:
            require_names(
                f"(column {i + 1})" if is_unnamed(name) else name
                for i, name in enumerate(self._names)
            )
        except InvalidInputError as error:
            is_header = any(name in source.expected for name in self._names)
            advice = "Rename one." if is_header else NO_HEADER_ADVICE
            raise InvalidInputError(f"{error} {advice}") from None
        self._unquoted = _UnquotedText(len(self._names), head, source.separator or ",")
        # Before the first name stands an index. After it, cells without a name would be lost.
        self._gaps = [i for i, name in enumerate(self._names) if not name and i > self._kept[0]]
        self._has_margin = is_text and len(header) > len(self._names)
        self._fewest_cells = _fewest_cells(self._names, head, source) if is_text else 0

    def read(self, numbered: Iterator[tuple[int, Row]]) -> None:
        rows: list[Row] = []
        numbers: list[int] = []
        width, n_empty, length = len(self._names), 0, 0
        most_rows = rows_per_chunk(width)
        for number, row in numbered:
            if _is_empty(row):
                n_empty += 1
                continue
            if row == self._header or (not rows and _is_rule(row)):
                self._warn_of_decoration(number)
                continue
            if len(rows) >= most_rows or length >= CHARACTERS_PER_CHUNK:
                self._add(rows, numbers)
                rows, numbers, length = [], [], 0
            rows.append(row if len(row) == width and not self._gaps else self._fit(row, number))
            numbers.append(number)
            length += len("".join(row)) if self._is_text else len(str(row))
        if _ends_in_total(rows):
            self._source.warnings.append(f"Row {numbers.pop()} holds totals, and was skipped.")
            rows.pop()
        if rows:
            self._add(rows, numbers)
        self._source.warnings += self._unquoted.warnings(self._names, self._source.n_rows)
        if self._source.repeats:
            self._source.warnings.append(
                f"Columns that repeat a name were numbered: {quote_some(self._source.repeats)}."
            )
        if 0 < self._fewest_cells < width:
            self._source.warnings.append(
                f"The rows end before {quote_some(self._names[self._fewest_cells :])}, so those "
                "cells were read as empty."
            )
        if n_empty:
            self._source.warnings.append(f"Empty rows were skipped: {n_empty:,}.")
        if self._kept[0] > 0:
            self._source.warnings.append("The unnamed first column was skipped as an index.")
        if self._has_margin or len(self._kept) < width - self._kept[0]:
            self._source.warnings.append("Columns without a name were skipped.")

    def _warn_of_decoration(self, number: int) -> None:
        self._n_decorations += 1
        if self._n_decorations <= _MOST_WARNINGS:
            self._source.warnings.append(
                f"Row {number} repeats or underlines the header, and was skipped."
            )

    def _fit(self, row: Row, number: int) -> Row:
        """The row at the header's width, if no cell is lost or out of place."""
        names, width = self._names, len(self._names)
        advice = ""
        if self._is_text:
            advice = f" The separator was taken to be {self._source.separator!r}"
            advice += " (option `separator`)."
        if len(row) < self._fewest_cells:
            raise InvalidInputError(
                f"Row {number} has {len(row)} cells where the header has {width}: it ends before "
                f"column {names[len(row)]!r}.{advice}"
            )
        if len(row) > width:
            row = self._unquoted.rejoined(row, number)
        for i in chain(self._gaps, range(width, len(row))):
            if i < len(row) and not is_blank(row[i]):
                before = names[max(kept for kept in self._kept if kept < i)]
                raise InvalidInputError(
                    f"Row {number}, column {i + 1}: {row[i]!r:.60} is in a column after "
                    f"{before!r} that the header does not name. Name it, or quote the cell that it "
                    f"belongs to.{advice}"
                )
        if len(row) > width and self._is_text:
            self._has_margin = True
        return [*row[:width], *[None] * (width - len(row))]

    def _add(self, rows: list[Row], numbers: list[int]) -> None:
        names = [self._names[i] for i in self._kept]
        if self._is_text:
            # One conversion of all cells, and then a stride, is much faster than transposing.
            cells = pa.array(rows, pa.list_(pa.string())).flatten()
            starts = np.arange(len(rows)) * len(self._names)
            columns = [cells.take(starts + i) for i in self._kept]
        else:
            columns = [to_array([row[i] for row in rows]) for i in self._kept]
        self._source.add(names, columns, np.array(numbers))


class _UnquotedText:
    """Text that was saved without its quotes, and so runs on into the cells after it."""

    def __init__(self, width: int, head: Sequence[Row], separator: str) -> None:
        self._width, self._head, self._separator = width, head, separator
        self._first = self._count = 0

    def rejoined(self, row: Row, number: int) -> Row:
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
        """The cells of the first rows that are no wider than the header."""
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


def _is_empty(row: Row) -> bool:
    return all(map(is_blank, row))


def _is_rule(row: Row) -> bool:
    """Dashes, as below a header in Markdown, or for columns that have no unit."""
    return all(is_blank(cell) or re.fullmatch(r"[-=:\s]+", str(cell)) for cell in row)


def _ends_in_total(rows: list[Row]) -> bool:
    """The last row starts with a word like Total that no other has, and has no other word."""
    if len(rows) < 3:
        return False
    (column, word), *others = [(i, c) for i, c in enumerate(rows[-1]) if not is_blank(c)]
    return (
        bool(_TOTAL.fullmatch(str(word)))
        and not any(isinstance(c, str) and re.search(r"[^\W\d_eE]", c) for _, c in others)
        and not any(row[column] == word for row in rows[:-1])
    )
