"""Small files that stand for huge tables. Each must be refused quickly, or cost its real size."""

import gzip
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

LONG = "a" * 999_000
SHEET, STYLES = "xl/worksheets/sheet1.xml", "xl/styles.xml"


def repeated(text: str, times: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [text])


def in_lists(items: pa.Array, lengths: Iterable[int]) -> pa.Array:
    return pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype=np.int32), items)


def parquet(columns: dict[str, Any], **options: Any) -> bytes:
    pq.write_table(
        pa.table(columns), file := io.BytesIO(), compression="zstd", store_schema=False, **options
    )
    return file.getvalue()


def zeros_in_lists(*lengths: int) -> bytes:
    return parquet({"x": in_lists(pa.array(np.zeros(sum(lengths), np.int8)), lengths)})


def prefixed_strings(text: str, times: int) -> bytes:
    """Each is stored as the length that it shares with the one before."""
    cells = pa.chunked_array([pa.array([text] * 100)] * (times // 100))
    return parquet({"x": cells}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


def workbook(part: str, before: bytes, xml: bytes) -> bytes:
    """A table of two rows, with `xml` put into one of its parts."""
    book = openpyxl.Workbook()
    for row in (["x", "label"], [1, "a"], [2, "b"]):
        book.worksheets[0].append(row)
    book.save(plain := io.BytesIO())
    with (
        zipfile.ZipFile(plain) as parts,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name in parts.namelist():
            added = xml if name == part else b""
            archive.writestr(name, parts.read(name).replace(before, added + before, 1))
    return file.getvalue()


def more_rows(xml: bytes) -> bytes:
    return workbook(SHEET, b"</sheetData>", xml)


def json_lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return "\n".join(map(json.dumps, rows)).encode()


def gzipped(start: bytes, unit: bytes, megabytes: int, *, first_level: int = 9) -> bytes:
    """As one gzip member for each megabyte. Another level gives the first another header."""
    return (
        gzip.compress(start, first_level) + gzip.compress(unit * (2**20 // len(unit))) * megabytes
    )


def packed_whole(unit: bytes, megabytes: int, *, as_zip: bool = False) -> bytes:
    file, pieces = io.BytesIO(), [unit * (2**20 // len(unit))] * megabytes
    if as_zip:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped, zipped.open("t", "w") as t:
            t.writelines(pieces)
    else:
        with gzip.open(file, "wb", compresslevel=1) as packed:
            packed.writelines(pieces)
    return file.getvalue()


def understated(file: bytes, *true: int) -> bytes:
    """A Parquet file whose footer has 1 for each of those numbers, padded to the same length."""
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    footer = file[start:]
    for number in true:
        digits = [2 * number >> shift & 0x7F for shift in range(0, (2 * number).bit_length(), 7)]
        varint = bytes([*(digit | 0x80 for digit in digits[:-1]), digits[-1]])
        footer = footer.replace(varint, b"\x82" + b"\x80" * (len(varint) - 2) + b"\0")
    return file[:start] + footer


def hidden_cell(megabytes: int) -> bytes:
    file = parquet({"x": ["a" * megabytes * 2**20]}, use_dictionary=False, write_statistics=False)
    column = pq.read_metadata(io.BytesIO(file)).row_group(0).column(0)
    return understated(file, column.total_uncompressed_size)


def hidden_rows(count: int) -> bytes:
    return understated(parquet({"x": np.zeros(count, np.int8)}, row_group_size=count), count)


def in_one_page(text: str, times: int) -> bytes:
    cells = pa.array([text]).take(np.zeros(times, np.int32))
    return parquet({"x": cells}, use_dictionary=False, data_page_size=2**30)


TABLES: dict[str, Callable[[], bytes]] = {
    "CSV, 30 MB of commas": lambda: b"," * 30_000_000,
    "CSV, those commas in a late row with a quote": lambda: (
        b"x,label\n" + b"1,a\n" * 99 + b'"1"' + b"," * 30_000_000
    ),
    "CSV, an unclosed quote of 40 MB": lambda: b'x,label\n"' + b"a" * 40_000_000,
    "CSV, an unclosed quote before 40 MB of rows": lambda: b'x,label\n"' + b"1,a\n" * 10_000_000,
    "JSON, a row of ten million objects": lambda: b'{"x":[' + b"{}," * 10_000_000 + b"{}]}",
    "gzip, 2 GB of commas": lambda: gzipped(b"", b",", 2_000),
    "gzip, 2 GB of short rows": lambda: gzipped(b"x,label\n", b"1,a\n", 2_000),
    "gzip, an unclosed quote of 2 GB": lambda: gzipped(b'x,label\n"', b"1,a\n", 2_000),
    "gzip, a JSON string of 2 GB": lambda: gzipped(b'{"x":"', b"a", 2_000),
    "gzip, 3 GB of long rows": lambda: packed_whole(b"a" * 1_023 + b"\n", 3_000),
    "gzip, those in many members": lambda: gzipped(b"x\n", b"a" * 1_023 + b"\n", 3_000),
    "gzip, those in members unlike the first": lambda: gzipped(
        b"x\n", b"a" * 1_023 + b"\n", 3_000, first_level=1
    ),
    "zip, 2 GB of commas": lambda: packed_whole(b",", 2_000, as_zip=True),
    "Parquet, a footer that hides a cell of 1 GB": lambda: hidden_cell(1_000),
    "Parquet, a footer that hides 30 million rows": lambda: hidden_rows(30_000_000),
    "Parquet, a page of 1 GB": lambda: in_one_page(LONG, 1_000),
    "Parquet, a list of 3,000 very long strings": lambda: parquet(
        {"x": in_lists(repeated(LONG, 3_000), [3_000])}
    ),
    "Parquet, a list of 1,000 very long strings": lambda: parquet(
        {"x": in_lists(repeated(LONG, 1_000), [1_000])}
    ),
    "Parquet, 3,000 very long strings in structs": lambda: parquet(
        {"x": pa.StructArray.from_arrays([repeated(LONG, 3_000)], ["y"])}
    ),
    "Parquet, 2,000 very long ids": lambda: parquet(
        {"id": repeated(LONG, 2_000), "x": np.zeros(2_000)}
    ),
    "Parquet, 2,000 very long labels": lambda: parquet(
        {"label": repeated(LONG, 2_000), "x": np.zeros(2_000)}
    ),
    "Parquet, 3 GB of text in ten million rows": lambda: parquet(
        {"x": repeated(LONG[:300], 10_000_000)}
    ),
    "Parquet, 3,000 very long delta-encoded strings": lambda: prefixed_strings(LONG, 3_000),
    "Parquet, one cell of 200 million numbers": lambda: zeros_in_lists(200_000_000),
    "Parquet, that cell among 50,000 others": lambda: zeros_in_lists(*[1] * 50_000, 200_000_000),
    "Workbook, five million empty cells": lambda: more_rows(
        (b"<row>" + b"<c/>" * 1_000 + b"</row>") * 5_000
    ),
    "Workbook, five million empty cells in one row": lambda: more_rows(
        b"<row>" + b"<c/>" * 5_000_000 + b"</row>"
    ),
    "Workbook, a row of two million numbers": lambda: more_rows(
        b"<row>" + b"<c><v>1</v></c>" * 2_000_000 + b"</row>"
    ),
    "Workbook, five million empty rows": lambda: more_rows(b"<row/>" * 5_000_000),
    "Workbook, 50,000 blanks in the last column": lambda: more_rows(
        b'<row><c r="XFD9" t="str"><v> </v></c></row>' * 50_000
    ),
    "Workbook, three million styles": lambda: workbook(STYLES, b"</cellXfs>", b"<xf/>" * 3_000_000),
    "Workbook, a million merged ranges": lambda: workbook(
        SHEET,
        b"</worksheet>",
        b"<mergeCells>" + b'<mergeCell ref="D1:E1"/>' * 1_000_000 + b"</mergeCells>",
    ),
    "JSON, 50,000 rows over 19,000 keys": lambda: json_lines(
        {f"k{row % 19_000}": 1} for row in range(50_000)
    ),
    "JSON, 19,000 keys and then 50,000 empty rows": lambda: json_lines(
        [{f"k{key}": 1 for key in range(19_000)}, *[{}] * 50_000]
    ),
    "JSON, 50,000 objects over 19,000 keys": lambda: json_lines(
        {"x": {f"k{row % 19_000}": 1}} for row in range(50_000)
    ),
    "JSON in gzip, one cell of five million numbers": lambda: gzip.compress(
        json_lines([{"x": [0] * 5_000_000}])
    ),
}
