"""Excel workbooks, read a row at a time with openpyxl."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.tables.formats import grid, packing
from safelabel.tables.formats.faults import damage_refused
from safelabel.tables.formats.header import Row, is_blank
from safelabel.tables.formats.workbook_parts import copy_essentials
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source
from safelabel.tables.spelling import name_key, quote_some

_MOST_ROWS, _MOST_CELLS = 2**20, 50_000_000
_SPARE_GAPS, _GAPS_PER_VALUE = 2_000_000, 200
_UNREADABLE = "The workbook cannot be read"
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
"""How a workbook holds a control character, and the underscore of text that looks like one."""
_REFERENCE = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?\d+\b|\w\(|\[[@#]")


def read(file: IO[bytes], options: ReadOptions, source: Source) -> None:
    with TemporaryFile() as copy:
        # openpyxl has no error of its own for a damaged file.
        with damage_refused(_UNREADABLE, Exception):
            contents = copy_essentials(packing.open_archive(file, source.limits), copy)
            book = openpyxl.load_workbook(copy, read_only=True, keep_links=False)
            sheet = _choose(book.worksheets, options.sheet, source.expected, source.warnings)
        values = _Values(copy, sheet, contents.asks_to_be_calculated, source.warnings)
        grid.read(iter(values), options.header_row, source, is_text=False)


def _choose(sheets: list[Any], wanted: str | None, expected: Expected, warnings: list[str]) -> Any:
    if wanted is not None:
        for sheet in sheets:
            if name_key(sheet.title) == name_key(wanted):
                return sheet
        titles = quote_some(sheet.title for sheet in sheets)
        raise InvalidInputError(f"sheet: the workbook has no {wanted!r}, only {titles}.")
    words = {sheet: _first_words(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    filled = [sheet for sheet in words if words[sheet]]
    if not filled:
        raise InvalidInputError("The workbook is empty.")
    tables = [sheet for sheet in filled if words[sheet] & expected.keys] or filled
    if len(tables) > 1:
        raise InvalidInputError(
            f"The workbook has the sheets {quote_some(sheet.title for sheet in tables)}. "
            "Name one with the option `sheet`."
        )
    if len(filled) > 1:
        warnings.append(
            f"Only the sheet {tables[0].title!r} was read. The option `sheet` names another."
        )
    return tables[0]


def _first_words(sheet: Any) -> set[str]:
    head = islice(_rows(sheet), grid.HEAD_ROWS)
    return {name_key(str(cell)) for row in head for cell in row if not is_blank(cell)}


def _rows(sheet: Any) -> Iterator[Row]:
    # Some writers state a wrong size, at which openpyxl would cut the sheet short.
    sheet.reset_dimensions()
    n_cells = n_gaps = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        # The gaps before a far cell cost the file nothing, but are filled in here.
        n_cells, n_gaps = n_cells + len(row), n_gaps + row.count(None)
        is_sparse = n_gaps > _SPARE_GAPS + _GAPS_PER_VALUE * (n_cells - n_gaps)
        if is_sparse or n_cells > _MOST_CELLS or number > _MOST_ROWS:
            raise TooLargeError("The sheet spans too many cells. Save it as CSV.")
        yield row


class _Values:
    """A sheet's rows, with each formula's saved result."""

    def __init__(
        self, file: IO[bytes], sheet: Any, asks_to_be_calculated: bool, warnings: list[str]
    ) -> None:
        self._file, self._sheet, self._warnings = file, sheet, warnings
        # A program that cannot calculate saves nothing, or else a zero and this request.
        self._placeholders = (None, 0) if asks_to_be_calculated else (None,)
        self._asks_to_be_calculated = asks_to_be_calculated
        self._has_warned = False

    def __iter__(self) -> Iterator[Row]:
        results = enumerate(self._results(), 1)
        with damage_refused(_UNREADABLE, Exception):
            for number, row in enumerate(_rows(self._sheet), 1):
                if row and any(map(_is_formula, row)):
                    saved = next(result for position, result in results if position == number)
                    row = [
                        self._result(*cells, number, column)
                        for column, cells in enumerate(zip(row, saved, strict=True), 1)
                    ]
                yield row and list(map(_unescaped, row))

    def _results(self) -> Iterator[Row]:
        yield from _rows(self._saved_sheet)

    @cached_property
    def _saved_sheet(self) -> Any:
        book = openpyxl.load_workbook(self._file, read_only=True, keep_links=False, data_only=True)
        return book[self._sheet.title]

    @cached_property
    def _was_calculated(self) -> bool:
        rows = zip(_rows(self._sheet), self._results(), strict=True)
        return any(
            _is_formula(typed) and typed != result and result not in self._placeholders
            for row in rows
            for typed, result in zip(*row, strict=True)
        )

    def _result(self, typed: Any, result: Any, row: int, column: int) -> Any:
        if not _is_formula(typed) or result not in self._placeholders or self._was_calculated:
            return result
        # A formula whose result is empty text is saved like one that has no result.
        if '""' in str(typed) and not self._asks_to_be_calculated:
            return None
        place = f"{get_column_letter(column)}{row}"
        if not isinstance(typed, str) or _REFERENCE.search(typed):
            raise InvalidInputError(
                f"Cell {place} has a formula without a saved result. Open the workbook in a "
                "spreadsheet program and save it, or write values in place of the formulas."
            )
        if not self._has_warned:
            self._has_warned = True
            self._warnings.append(
                f"Formulas without a saved result, as in cell {place}, were read as their text."
            )
        return typed


def _is_formula(cell: Any) -> bool:
    return cell[:1] == "=" if type(cell) is str else type(cell) in (ArrayFormula, DataTableFormula)


def _unescaped(cell: Any) -> Any:
    if type(cell) is str and "_x" in cell:
        return _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)).strip("\0"), cell)
    return cell
