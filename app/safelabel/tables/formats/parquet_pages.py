"""The headers of a Parquet column's pages. Arrow unpacks by these, whatever the footer says.

Arrow does not show them, so they are read here: parquet.thrift's `PageHeader`, in Thrift's compact
protocol.
"""

from dataclasses import dataclass
from io import SEEK_CUR
from typing import IO, Any

import pyarrow.parquet as pq

_TYPE, _UNPACKED_SIZE, _STORED_SIZE = 1, 2, 3
_DICTIONARY_PAGE = 2
_DETAILS = {0: 5, _DICTIONARY_PAGE: 7, 3: 8}
"""By the type of a page, the field whose own first field is its number of values."""
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12


@dataclass
class Pages:
    """Of one column in one row group."""

    n_values: int = 0
    stored: int = 0
    unpacked: int = 0
    dictionary: int = 0
    largest: int = 0
    """A reader holds the dictionary and one other page, each unpacked whole."""


def measure_pages(file: IO[bytes], column: pq.ColumnChunkMetaData) -> Pages:
    start, pages = column.data_page_offset, Pages()
    if column.has_dictionary_page and 0 < column.dictionary_page_offset < (start or 2**63):
        start = column.dictionary_page_offset
    end, size = start + column.total_compressed_size, file.seek(0, 2)
    file.seek(start)
    while file.tell() < end:
        header = _struct(file)
        try:
            kind, unpacked, stored = (
                header[each] for each in (_TYPE, _UNPACKED_SIZE, _STORED_SIZE)
            )
            n_values = header[_DETAILS[kind]][1] if kind in _DETAILS else 0
        except KeyError:
            raise ValueError("a page's header is incomplete") from None
        if min(unpacked, stored, n_values) < 0 or file.seek(stored, SEEK_CUR) > size:
            raise ValueError("a page's header has impossible sizes")
        pages.stored += stored
        pages.unpacked += unpacked
        if kind == _DICTIONARY_PAGE:
            pages.dictionary += max(unpacked, 4 * n_values)
        else:
            pages.n_values += n_values
            pages.largest = max(pages.largest, unpacked)
    return pages


def _struct(file: IO[bytes], depth: int = 0) -> dict[int, Any]:
    """Its integers and structs, by the numbers of their fields."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := _byte(file):
        step, kind = divmod(byte, 16)
        number = number + step if step else _signed(file)
        if kind in _INTEGERS:
            fields[number] = _signed(file)
        elif kind == _BINARY:
            file.seek(_unsigned(file), SEEK_CUR)
        elif kind == _STRUCT and depth < 4:
            fields[number] = _struct(file, depth + 1)
        elif kind not in _BOOLEANS:
            raise ValueError("a page's header is damaged")
    return fields


def _signed(file: IO[bytes]) -> int:
    zigzag = _unsigned(file)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _unsigned(file: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        number |= ((byte := _byte(file)) & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a page's header is damaged")


def _byte(file: IO[bytes]) -> int:
    if not (byte := file.read(1)):
        raise ValueError("it ends within a page's header")
    return byte[0]
