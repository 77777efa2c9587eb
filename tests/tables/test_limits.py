import gzip
import io
import zipfile

import pyarrow as pa
import pytest

from safelabel.errors import TooLargeError
from tests.tables.reading import as_workbook, read

ZEROS = b"x\n" + b"0\n" * 2**20


def padded_workbook():
    with zipfile.ZipFile(file := io.BytesIO(as_workbook(a=[["x"], [1]])), "a", 8) as archive:
        archive.writestr("xl/sharedStrings2.xml", ZEROS)
    return file.getvalue()


def repeated(text, times):
    return pa.table({"x": pa.DictionaryArray.from_arrays([0] * times, [text])})


CASES = {
    "gzip": (gzip.compress(ZEROS), "max_upload_mb", 1),
    "workbook": (padded_workbook(), "max_upload_mb", 1),
    "one string a million times": (repeated("a" * 10**5, 10**6), "max_upload_mb", 100),
    "CSV rows": ("x\n1\n2\n3", "max_rows", 2),
    "empty lines": ("x\n1" + "\n" * 10**6, "max_rows", 2),
    "Parquet rows": (pa.table({"x": pa.nulls(10**6)}), "max_rows", 1_000),
    "CSV columns": ("a,b,c\n1,2,3", "max_columns", 2),
    "JSON columns": ([{"a": 1}, {"b": 1}, {"c": 1}], "max_columns", 2),
    "vector": ([{"a": [1, 2, 3]}], "max_columns", 2),
    "vector as text": ([{"a": "[1, 2, 3]"}], "max_columns", 2),
    "cells": ("a,b\n1,2\n3,4", "max_cells", 3),
    "CSV cell": ("x\n" + "a" * 101, "max_cell_length", 100),
    "JSON cell": ([{"x": 1}, {"x": "a" * 101}], "max_cell_length", 100),
    "classes": ("x,label\n1,a\n1,b\n1,c", "max_classes", 2),
    "nesting": ([{"x": [[[1]]]}], "max_json_depth", 3),
    "nesting past Python's stack": ("[" * 10**5, "max_json_depth", 32),
}


@pytest.mark.parametrize(("file", "limit", "value"), CASES.values(), ids=CASES)
def test_a_table_past_a_limit_is_refused_with_the_setting(file, limit, value):
    with pytest.raises(TooLargeError, match=f"over {value:,} .*SAFELABEL_{limit.upper()}"):
        read(file, limits={limit: value})


def test_a_table_at_the_limits_is_read():
    limits = {"max_rows": 2, "max_columns": 2, "max_cells": 4, "max_cell_length": 3}

    assert read("x,label\nééé,a\nb,b", limits=limits | {"max_classes": 2}).labels == ["a", "b"]


@pytest.mark.parametrize("start", ["x\n", 'x\n"', '{"x": "'])
def test_a_row_without_end_is_refused_before_it_is_held_whole(start, monkeypatch):
    for reader in ("delimited", "json_rows"):
        monkeypatch.setattr(f"safelabel.tables.formats.{reader}.MAX_ROW_LENGTH", 2**20)

    with pytest.raises(TooLargeError, match="characters long"):
        read(start + "a" * 2**23)
