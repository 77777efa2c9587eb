"""A few bytes of Parquet can stand for any amount of data, and so are measured first."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import SEEK_CUR
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from safelabel.errors import TooLargeError
from safelabel.settings import MEGABYTE
from safelabel.tables.limits import (
    CHARACTERS_PER_CHUNK,
    MAX_ROW_LENGTH,
    Limits,
    refuse_long_row,
    rows_per_chunk,
)

_PREFIXED, _PACKED = "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"
"""Encodings that Arrow cannot read as dictionaries. In the first, a string may repeat the last."""
_LONGEST_CHARACTER = 4
_BYTES_AT_ONCE = 64 * MEGABYTE
_FEW_ITEMS, _MOST_ITEMS_PER_BYTE = 4_000_000, 2_000
"""Arrow unpacks a row whole, and one endless list may hide among many short ones."""
_PAGES_AT_ONCE, _MOST_EXPANSION = 256 * MEGABYTE, 20

_TEXTS = (
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
)
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)

_TYPE, _UNPACKED_SIZE, _STORED_SIZE = 1, 2, 3
"""Fields of a page's header."""
_DICTIONARY_PAGE = 2
_DETAILS = {0: 5, _DICTIONARY_PAGE: 7, 3: 8}
"""By the type of a page, the field whose own first field is its number of values."""
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
"""Thrift's codes for the types of fields."""


@dataclass
class Pages:
    """Of one column in one row group."""

    n_values: int = 0
    stored: int = 0
    unpacked: int = 0
    dictionary: int = 0
    largest: int = 0
    """A reader holds the dictionary and one other page, each unpacked whole."""


class MeasuredFile:
    """Read in pieces whose size is known before they are copied."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self.metadata, self._file, self._limits = pq.read_metadata(file), file, limits
        limits.check_shape(self.metadata.num_rows, self.metadata.num_columns)
        self.leaves = [self.metadata.schema.column(i) for i in range(self.metadata.num_columns)]
        self._strings = [leaf.path for leaf in self.leaves if leaf.physical_type == "BYTE_ARRAY"]
        self._n_values = self._n_bytes = self._longest_prefixed_row = 0
        self._encoded_as: dict[str, set[str]] = {_PREFIXED: set(), _PACKED: set()}
        self._n_rows = 0
        for number in range(self.metadata.num_row_groups):
            self._measure_group(self.metadata.row_group(number))

    def pieces(self) -> Iterator[pa.RecordBatch]:
        """Each has about a chunk's worth of text, at most."""
        at_once = self._rows_at_once()
        n_rows, unpacked, is_measured = 0, 0, False
        for batch in self._batches(at_once):
            batch.validate(full=True)
            sizes = _row_bytes(batch)
            self._limits.check_unpacked(unpacked := unpacked + int(sizes.sum()))
            if len(too_long := np.flatnonzero(sizes > MAX_ROW_LENGTH)):
                refuse_long_row(n_rows + int(too_long[0]) + 1)
            if not is_measured and unpacked > CHARACTERS_PER_CHUNK + 4 * self._n_bytes:
                is_measured = True
                self._check_all_text(at_once)
            chunk = (sizes.cumsum() - sizes) // CHARACTERS_PER_CHUNK
            starts = np.flatnonzero(np.diff(chunk, prepend=-1))
            for start, length in zip(starts, np.diff(starts, append=len(batch)), strict=True):
                yield batch.slice(start, length)
            n_rows += len(batch)

    def _measure_group(self, group: pq.RowGroupMetaData) -> None:
        """Refuse what the pages' headers show to be past a limit, before any page is unpacked."""
        columns = [group.column(position) for position in range(len(self.leaves))]
        measured = [measure_pages(self._file, column) for column in columns]
        parts = list(zip(self.leaves, columns, measured, strict=True))
        flat = {pages.n_values for leaf, _, pages in parts if not leaf.max_repetition_level}
        n_rows = max([group.num_rows, 0, *flat])
        self._n_rows += n_rows
        self._limits.check_shape(self._n_rows, len(columns))
        for leaf, column, pages in parts:
            self._measure_column(leaf, column, pages, max(n_rows, 1))
        self._limits.check("max_cells", self._n_values, "The table has over {} cells")
        self._limits.check_unpacked(self._n_bytes)
        held = sum(pages.dictionary + pages.largest for pages in measured)
        if held > _PAGES_AT_ONCE + _MOST_EXPANSION * sum(pages.stored for pages in measured):
            raise TooLargeError(
                f"The pages that must be read at once unpack to {held // MEGABYTE:,} MB. Write the "
                "file with smaller pages or row groups."
            )
        if flat - {group.num_rows} or any(c.num_values != pages.n_values for _, c, pages in parts):
            raise ValueError("its footer and its pages differ on the number of values")

    def _measure_column(
        self, leaf: pq.ColumnSchema, column: pq.ColumnChunkMetaData, pages: Pages, n_rows: int
    ) -> None:
        size, n_values = pages.unpacked, pages.n_values
        self._n_values += n_values
        self._n_bytes += max(size, n_values * (leaf.length or 0))
        if n_values > n_rows:
            fault = f"Column {leaf.path!r:.80}: a cell has over {{}} numbers"
            self._limits.check("max_columns", n_values / n_rows, fault)
        if n_values - n_rows > _FEW_ITEMS + _MOST_ITEMS_PER_BYTE * pages.stored:
            raise TooLargeError(
                f"Column {leaf.path!r:.80} packs over {_MOST_ITEMS_PER_BYTE:,} items of its lists "
                "into a byte. Leave it out, or write smaller row groups."
            )
        if leaf.physical_type != "BYTE_ARRAY":
            return
        least_mean = (size - CHARACTERS_PER_CHUNK) / max(n_values, 1) / _LONGEST_CHARACTER
        fault = f"Column {leaf.path!r:.80}: a cell has over {{}} characters"
        self._limits.check("max_cell_length", least_mean, fault)
        for encoding in self._encoded_as.keys() & column.encodings:
            self._encoded_as[encoding].add(leaf.path)
        if _PREFIXED in column.encodings:
            # No string is longer than all that was stored of its column.
            longest = size * (n_values // n_rows)
            self._longest_prefixed_row = max(self._longest_prefixed_row, longest)

    def _rows_at_once(self) -> int:
        n_rows = max(self._n_rows, 1)
        row_bytes = max(self._n_bytes / n_rows, self._densest_prefixed_rows(), 1)
        by_size = int(2 * CHARACTERS_PER_CHUNK / row_bytes) + 1
        return min(rows_per_chunk(self._n_values // n_rows), by_size)

    def _densest_prefixed_rows(self) -> float:
        """The most bytes a row, found by reading so few at a time that they cannot be too many."""
        if not (paths := self._encoded_as[_PREFIXED]):
            return 0
        at_once = max(_BYTES_AT_ONCE // max(self._longest_prefixed_row, 1), 1)
        unpacked, densest = 0, 0.0
        for batch in self._batches(min(at_once, rows_per_chunk(len(paths))), sorted(paths)):
            size = batch.get_total_buffer_size()
            self._limits.check_unpacked(unpacked := unpacked + size)
            densest = max(densest, size / max(len(batch), 1))
        return densest

    def _check_all_text(self, at_once: int) -> None:
        """Once text is seen to expand, its whole size is found before any more of it is copied."""
        unpacked = 0
        for batch in self._batches(at_once, self._strings):
            batch.validate(full=True)
            self._limits.check_unpacked(unpacked := unpacked + int(_row_bytes(batch).sum()))

    def _batches(self, n_rows: int, paths: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        # As dictionaries, one long string repeated a million times is measured before it is copied.
        plain = set().union(*self._encoded_as.values())
        yield from pq.ParquetFile(
            self._file,
            metadata=self.metadata,
            read_dictionary=[path for path in self._strings if path not in plain],
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
        ).iter_batches(n_rows, columns=paths, use_threads=False)


def _row_bytes(batch: pa.RecordBatch) -> NDArray[np.int64]:
    return np.zeros(len(batch), np.int64) + sum(map(_text_bytes, batch.columns))


def _text_bytes(column: pa.Array) -> NDArray[np.int64] | int:
    """Of each cell, with all that is nested in it."""
    if pa.types.is_primitive(kind := column.type):
        return 0
    if isinstance(column, pa.ExtensionArray):
        return _text_bytes(column.storage)
    if pa.types.is_struct(kind):
        return sum(map(_text_bytes, column.flatten()))
    if pa.types.is_map(kind):
        return _text_bytes(column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if is_list(kind):
        if isinstance(items := _text_bytes(column.flatten()), int):
            return 0
        ends = np.asarray(pc.list_value_length(column).fill_null(0)).cumsum()
        return np.asarray(np.diff(np.r_[0, items.cumsum()][ends], prepend=0))
    if pa.types.is_dictionary(kind) and is_text(kind.value_type):
        lengths = pc.binary_length(column.dictionary).take(column.indices)
    elif is_text(kind):
        lengths = pc.binary_length(column.cast(pa.large_binary()))
    else:
        return 0
    return np.asarray(lengths.fill_null(0), np.int64)


def is_text(kind: pa.DataType) -> bool:
    return kind in _TEXTS


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS)


def measure_pages(file: IO[bytes], column: pq.ColumnChunkMetaData) -> Pages:
    """By the pages' headers. Arrow unpacks by these, whatever the footer says.

    Arrow does not show them, so they are read here: parquet.thrift's `PageHeader`, in Thrift's
    compact protocol.
    """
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
