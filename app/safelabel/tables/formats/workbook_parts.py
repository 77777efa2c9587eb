"""A workbook's XML, cut down to what holds its values before openpyxl builds an object a tag."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from safelabel.errors import TooLargeError
from safelabel.settings import MEGABYTE

LARGEST_MB = 512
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


@dataclass
class Contents:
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


def copy_essentials(archive: zipfile.ZipFile, copy: IO[bytes]) -> Contents:
    if sum(part.file_size for part in archive.infolist()) > LARGEST_MB * MEGABYTE:
        raise TooLargeError(f"The workbook unpacks to over {LARGEST_MB} MB. Save it as CSV.")
    contents = Contents()
    with zipfile.ZipFile(copy, "w") as slim:
        for name in dict.fromkeys(archive.namelist()):
            if _UNNEEDED.match(name):
                continue
            with archive.open(name) as part, slim.open(name, "w") as slim_part:
                for xml in map(_slimmed, _pieces(part)):
                    contents.count(xml)
                    slim_part.write(xml)
    return contents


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
