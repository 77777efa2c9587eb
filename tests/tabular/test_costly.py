"""Small files that stand for huge tables, and a disk without room."""

import errno
import gzip
import io

import numpy as np
import pytest

from benchmarks.costly import tables
from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.tabular.expected import Expected
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import ReadOptions
from safelabel.tabular.reader import read_table
from tests.tabular.reading import NEW, as_workbook, read

REFUSALS = {
    "Parquet, a list of 3,000 very long strings": "MAX_UPLOAD_MB",
    "Parquet, a list of 1,000 very long strings": "Row 1 is over",
    "Parquet, 3,000 very long strings in structs": "MAX_UPLOAD_MB",
    "Workbook, five million empty cells in one row": "more cells than a sheet",
    "Workbook, three million styles": "styles",
    "JSON, 50,000 rows over 19,000 keys": "different keys",
}


@pytest.mark.parametrize(("name", "cause"), REFUSALS.items(), ids=REFUSALS)
def test_a_small_file_that_stands_for_too_much_is_refused(name, cause):
    with pytest.raises(TooLargeError, match=cause):
        read(tables.TABLES[name]())


@pytest.mark.parametrize(
    ("lengths", "cause"), [([30_000], "MAX_COLUMNS"), ([1] * 5_000 + [9_000_000], "into a byte")]
)
def test_an_endless_list_is_refused_from_the_footer(lengths, cause):
    with pytest.raises(TooLargeError, match=f"Column 'x.list.element'.*{cause}"):
        read(tables.zeros_in_lists(*lengths))


def test_reading_stops_at_the_first_long_id():
    file = tables.parquet({"id": tables.repeated(tables.LONG, 2), "x": [1, 2]})

    with pytest.raises(InvalidInputError, match=r"Row 1, column 'id'.*too long for an id"):
        read_table(io.BytesIO(file), ReadOptions(), Limits(), Expected.of(NEW))


def test_strings_that_repeat_the_one_before_are_measured():
    file = tables.prefixed_strings("a" * 10_000, 300)

    assert len(read(file).values) == 300
    with pytest.raises(TooLargeError, match="MAX_UPLOAD_MB"):
        read(file, limits={"max_upload_mb": 2})


def test_formatted_empty_cells_are_passed_over_and_move_no_value():
    empty = b'<row r="%d"><c r="A%d" s="0"/>' + b"<c/>" * 1_000 + b"</row>"
    placed_by_order = b'<row r="900"><c/><c t="str"><v>c</v></c><c/></row>'

    got = read(tables.more_rows(b"".join(empty % (n, n) for n in range(4, 900)) + placed_by_order))

    assert (got["x"], got.labels) == ([1, 2, None], ["a", "b", "c"])


class FullDisk(io.BytesIO):
    def write(self, _):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("module", "temporary", "file"),
    [
        ("formats.packing", "TemporaryFile", gzip.compress(b"x\n1\n")),
        ("formats.workbook", "TemporaryFile", as_workbook(data=[["x"], [1]])),
        ("source", "SpooledTemporaryFile", tables.parquet({"x": np.zeros(99)})),
    ],
    ids=["gzip", "workbook", "Parquet"],
)
def test_a_full_disk_is_not_blamed_on_the_file(module, temporary, file, monkeypatch):
    monkeypatch.setattr("safelabel.tabular.limits._CELLS_PER_CHUNK", 30)
    monkeypatch.setattr(f"safelabel.tabular.{module}.{temporary}", lambda *_: FullDisk())

    with pytest.raises(OSError, match="No space"):
        read(file)
