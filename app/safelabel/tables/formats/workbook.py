"""Excel workbooks, read a row at a time with openpyxl."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.settings import MEGABYTE
from safelabel.tables.formats import compression, damage_refused, grid
from safelabel.tables.formats.header import Row, is_blank
from safelabel.tables.names import name_key, quote_some
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source

_MOST_ROWS, _MOST_CELLS = 2**20, 50_000_000
_SPARE_GAPS, _GAPS_PER_VALUE = 2_000_000, 200
_UNREADABLE = "The workbook cannot be read"
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
"""How a workbook holds a control character, and the underscore of text that looks like one."""
_REFERENCE = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?\d+\b|\w\(|\[[@#]")


_LARGEST_MB = 512
"""Unpacked. openpyxl streams the rows, but holds the shared strings and the styles whole."""
_SPARE_TAGS, _TAGS_PER_VALUE = 500_000, 12
_MOST_SHEETS, _MOST_CELLS_IN_A_ROW = 1_000, 2 * 16_384
_UNNEEDED = re.compile(
    r"xl/(calcChain|chart|comments|drawings|externalLinks|pivot|theme|threadedComments)"
    r"|customXml/|docProps/|.*(?<!\.xml)(?<!\.rels)$"
)
# What follows them says where it stands, so that it does not move up.
_EMPTY_CELLS = re.compile(rb'(?:<c(?: [^<>]*)?(?:/>|></c>))++(?:(?=</row>|<c r=")()|)')
_EMPTY_ROWS = re.compile(rb'(?:<row(?: [^<>]*)?(?:/>|></row>))++(?:(?=</sheetData>|<row r=")()|)')
_VALUE_ENDS = re.compile(rb"</(?:\w+:)?[vt]>")
_CELL_STARTS = re.compile(rb"<(?:\w+:)?c[ >/]")
_SHEET_STARTS = re.compile(rb"<(?:\w+:)?sheet ")
_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_TRANSITIONAL = {
    b"purl.oclc.org/ooxml/spreadsheetml/": b"schemas.openxmlformats.org/spreadsheetml/2006/",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
    b' conformance="strict"': b"",
}
"""Strict OOXML differs, as far as values go, only in its namespaces."""


def read(file: IO[bytes], options: ReadOptions, source: Source) -> None:
    with TemporaryFile() as copy:
        # openpyxl has no error of its own for a damaged file.
        with damage_refused(_UNREADABLE, Exception):
            counts = _copy_essentials(compression.open_archive(file, source.limits), copy)
            book = openpyxl.load_workbook(copy, read_only=True, keep_links=False)
            sheet = _choose(book.worksheets, options.sheet, source.expected, source.warnings)
        values = _Values(copy, sheet, counts.asks_to_be_calculated, source.warnings)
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


@dataclass
class _XmlCounts:
    """What the XML has shown so far."""

    n_tags: int = 0
    n_values: int = 0
    n_sheets: int = 0
    n_cells_in_row: int = 0
    asks_to_be_calculated: bool = False

    def count(self, xml: bytes) -> None:
        self.n_tags += xml.count(b"<") - xml.count(b"</")
        self.n_values += len(_VALUE_ENDS.findall(xml))
        self.n_sheets += len(_SHEET_STARTS.findall(xml))
        self.asks_to_be_calculated |= bool(_TO_BE_CALCULATED.search(xml))
        _, row_ended, last_row = xml.rpartition(b"row>")
        self.n_cells_in_row *= not row_ended
        self.n_cells_in_row += len(_CELL_STARTS.findall(last_row))
        if self.n_cells_in_row > _MOST_CELLS_IN_A_ROW:
            raise TooLargeError("The workbook has a row with more cells than a sheet has columns.")
        if self.n_sheets > _MOST_SHEETS:
            raise TooLargeError(f"The workbook has over {_MOST_SHEETS:,} sheets. Send only one.")
        if self.n_tags > _SPARE_TAGS + _TAGS_PER_VALUE * self.n_values:
            raise TooLargeError(
                f"The workbook has over {_SPARE_TAGS:,} styles or other entries that hold no "
                "value. Save the sheet as CSV."
            )


def _copy_essentials(archive: zipfile.ZipFile, copy: IO[bytes]) -> _XmlCounts:
    """Cut the XML down to what holds its values, before openpyxl builds an object for each tag."""
    if sum(part.file_size for part in archive.infolist()) > _LARGEST_MB * MEGABYTE:
        raise TooLargeError(f"The workbook unpacks to over {_LARGEST_MB} MB. Save it as CSV.")
    counts = _XmlCounts()
    with zipfile.ZipFile(copy, "w") as slim:
        for name in dict.fromkeys(archive.namelist()):
            if _UNNEEDED.match(name):
                continue
            with archive.open(name) as part, slim.open(name, "w") as slim_part:
                for xml in map(_slimmed, _pieces(part)):
                    counts.count(xml)
                    slim_part.write(xml)
    return counts


def _pieces(part: IO[bytes]) -> Iterator[bytes]:
    """Each ends with a row, if it has one."""
    rest = b""
    while more := part.read(MEGABYTE):
        rows, end, rest = (rest + more).rpartition(b"</row>")
        if not end:
            rows, rest = rest, b""
        yield rows + end
    yield rest


def _slimmed(xml: bytes) -> bytes:
    if b"purl.oclc.org" in xml:
        for strict, usual in _TRANSITIONAL.items():
            xml = xml.replace(strict, usual)
    for empty in (_EMPTY_CELLS, _EMPTY_ROWS):
        xml = empty.sub(lambda run: run[0] if run[1] is None else b"", xml)
    return xml
