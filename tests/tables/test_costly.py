"""Small files that stand for huge tables, and a disk without room."""

import errno
import gzip
import io
import re
import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.costly import tables
from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.tables.formats.parquet_sizes import MeasuredFile, measure_pages
from safelabel.tables.limits import Limits
from safelabel.tables.options import ReadOptions
from safelabel.tables.reader import read_table
from safelabel.tables.source import Expected
from tests.tables.reading import NEW, as_workbook, read

REFUSALS = {
    "Parquet, a list of 3,000 very long strings": "MAX_UPLOAD_MB",
    "Parquet, a list of 1,000 very long strings": "Row 1 is over",
    "Parquet, 3,000 very long strings in structs": "MAX_UPLOAD_MB",
    "Workbook, five million empty cells in one row": "more cells than a sheet",
    "Workbook, three million styles": "styles",
    "JSON, 50,000 rows over 19,000 keys": "different keys",
    "CSV, an unclosed quote of 40 MB": "Row 2 is over.*never closes",
    "CSV, an unclosed quote before 40 MB of rows": "Row 2.*MAX_CELL_LENGTH.*never closes",
    "JSON, a row of ten million objects": "lists and objects",
    "Parquet, a footer that hides 30 million rows": "MAX_ROWS",
}


@pytest.mark.parametrize(("name", "cause"), REFUSALS.items(), ids=REFUSALS)
def test_a_small_file_that_stands_for_too_much_is_refused(name, cause):
    with pytest.raises(TooLargeError, match=cause):
        read(tables.TABLES[name]())


@pytest.mark.parametrize(
    ("lengths", "cause"), [([30_000], "MAX_COLUMNS"), ([1] * 5_000 + [9_000_000], "into a byte")]
)
def test_an_endless_list_is_refused_before_it_is_unpacked(lengths, cause):
    with pytest.raises(TooLargeError, match=f"Column 'x.list.element'.*{cause}"):
        read(tables.zeros_in_lists(*lengths))


@pytest.mark.parametrize("name", [name for name in tables.TABLES if re.match("CSV.*commas", name)])
def test_a_giant_row_is_refused_before_its_cells_are_made(name):
    file = tables.TABLES[name]()
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="MAX_COLUMNS"):
            read(file)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 3 * len(file)


def test_separators_within_quotes_are_not_counted_as_columns():
    cell = 'a,""b"",\n' * 30_000

    assert read(f'x,y\n"{cell}", "{cell}"')["y"] == [cell.replace('""', '"').strip()]


def test_a_stray_quote_between_tabs_is_text_however_much_follows():
    assert len(read('x\ty\n"a\tb\n' + f"{'c' * 999}\td\n" * 3_000).values) == 3_001


@pytest.mark.parametrize(
    ("start", "unit", "cause"),
    [
        (b"", b",", "characters long"),
        (b"x\n", b"1\n", "MAX_ROWS"),
        (b'x\n"', b"a\n", "MAX_CELL_LENGTH"),
        (b'{"x": "', b"a", "characters long"),
    ],
)
def test_a_gzip_file_is_refused_by_its_start_without_unpacking_the_rest(start, unit, cause):
    with pytest.raises(TooLargeError, match=cause):
        read(tables.gzipped(start, unit, 100) + b"unpacking this would fail")


def test_a_gzip_file_whose_start_and_trailer_are_harmless_is_measured_to_its_end(monkeypatch):
    monkeypatch.setattr("safelabel.tables.formats.compression._START_BYTES", 2**22)
    file = tables.gzipped(b"x\n", b"a" * 1_023 + b"\n", 40, first_level=1)

    with pytest.raises(TooLargeError, match="MAX_UPLOAD_MB"):
        read(file, limits={"max_upload_mb": 39})


def test_a_gzip_file_is_refused_by_the_sizes_that_its_members_state():
    file = tables.gzipped(b"x\n", b"a" * 1_023 + b"\n", 20)
    damaged_midway = file[:-100] + bytes(96) + file[-4:] + file

    with pytest.raises(TooLargeError, match="MAX_UPLOAD_MB"):
        read(damaged_midway, limits={"max_upload_mb": 39})
    assert len(read(file, limits={"max_upload_mb": 21}).values) == 20 * 1_024


def test_a_gzip_file_is_refused_by_the_size_in_its_trailer():
    whole = tables.packed_whole(b"a" * 1_023 + b"\n", 40)
    damaged_late = whole[:-1_000] + bytes(996) + whole[-4:]

    with pytest.raises(TooLargeError, match="MAX_UPLOAD_MB"):
        read(damaged_late, limits={"max_upload_mb": 39})


@pytest.mark.parametrize("as_zip", [False, True])
def test_a_file_that_swells_greatly_but_within_the_limit_is_read_whole(as_zip):
    file = tables.packed_whole(b"a" * 1_022 + b"\xe9\n", 18, as_zip=as_zip)

    assert read(file, header_row=0)["column_1"] == ["a" * 1_022 + "é"] * 18 * 1_024


def test_parquet_is_measured_by_its_pages_and_not_by_its_footer(monkeypatch):
    monkeypatch.setattr(MeasuredFile, "_batches", None)
    monkeypatch.setattr("safelabel.tables.formats.parquet_sizes._PAGES_AT_ONCE", 2**20)

    with pytest.raises(TooLargeError, match="MAX_CELL_LENGTH"):
        read(tables.hidden_cell(24))
    with pytest.raises(TooLargeError, match="smaller pages"):
        read(tables.in_one_page("a" * 1_000, 3_000))
    with pytest.raises(InvalidInputError, match="footer and its pages differ"):
        read(tables.hidden_rows(5_000))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_the_pages_of_an_honest_file_add_up_to_its_footer(version):
    words = [f"word {number % 900}" for number in range(5_000)]
    options = {"data_page_size": 99, "data_page_version": version, "write_page_checksum": True}
    file = io.BytesIO(tables.parquet({"x": words}, **options))
    column = pq.read_metadata(file).row_group(0).column(0)

    pages = measure_pages(file, column)

    assert pages.n_values == 5_000
    assert pages.dictionary == sum(4 + len(word) for word in set(words))
    headers = column.total_compressed_size - pages.stored
    assert pages.unpacked + headers == column.total_uncompressed_size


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
        ("formats.compression", "TemporaryFile", gzip.compress(b"x\n1\n")),
        ("formats.workbook", "TemporaryFile", as_workbook(data=[["x"], [1]])),
        ("source", "SpooledTemporaryFile", tables.parquet({"x": np.zeros(99)})),
    ],
    ids=["gzip", "workbook", "Parquet"],
)
def test_a_full_disk_is_not_blamed_on_the_file(module, temporary, file, monkeypatch):
    monkeypatch.setattr("safelabel.tables.limits._CELLS_PER_CHUNK", 30)
    monkeypatch.setattr(f"safelabel.tables.{module}.{temporary}", lambda *_: FullDisk())

    with pytest.raises(OSError, match="No space"):
        read(file)
