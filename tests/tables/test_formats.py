import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.reading import as_workbook, read, refused, zipped

CLEAN = "id,size,town,label\na,1.5,Málaga,yes\nb,2,Köln,no\nc,,Köln,\n"
ROWS = [
    {"id": "a", "size": 1.5, "town": "Málaga", "label": "yes"},
    {"id": "b", "size": 2, "town": "Köln", "label": "no"},
    {"id": "c", "town": "Köln"},
]
GRID = [list(ROWS[0]), *([row.get(name) for name in ROWS[0]] for row in ROWS)]


QUIET = {
    "bars": CLEAN.replace(",", "|"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("Köln", '"Köln"'),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "zip": zipped(table=CLEAN),
    "gzipped workbook": gzip.compress(as_workbook(data=GRID)),
    "bare array": json.dumps(ROWS),
    "envelope with more after": json.dumps({"rows": ROWS, "count": 3}),
    "envelope with more before": json.dumps({"count": 3, "rows": ROWS}),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "keys in changing case": json.dumps(
        [ROWS[0], {k.upper(): v for k, v in ROWS[1].items()}, ROWS[2]]
    ),
    "pandas' NaN": json.dumps(pd.DataFrame(ROWS).to_dict("records")),
}
WARNED = {
    "Windows-1252": (CLEAN.encode("cp1252"), "`encoding`"),
    "title": ("Sales, by town\n\n" + CLEAN, "row 3"),
    "padded details": ("Exported,2024,,\nBy,Ann,,\n" + CLEAN, "row 3"),
    "group names": ("key,facts,,outcome\n" + CLEAN, "row 2"),
    "Excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), "sep=;"),
    "empty rows": (CLEAN.replace("\nb", "\n\n  \n,,,\nb"), "Empty rows"),
    "trailing columns": (CLEAN.replace("\n", ",,\n"), "without a name"),
    "index": (pd.DataFrame(ROWS).to_csv(), "index"),
    "index saved twice": (pd.DataFrame(ROWS).rename_axis("Unnamed: 0").to_csv(), "index"),
    "index in Parquet": (pd.DataFrame(ROWS, index=[5, 2, 9]).to_parquet(), "index"),
    "comment": ("# by town, size, year, month, day\n" + CLEAN, "row 2"),
    "two files joined": (CLEAN.replace("\nb", "\nid,size,town,label\nb"), "Row 3 repeats"),
    "Markdown": (CLEAN.replace("\na", "\n--,:-:,--,--\na").replace(",", " | "), "underlines"),
    "totals": (CLEAN + "Total,3.5,,\n", "totals"),
    "sheet with a title": (as_workbook(data=[["Sales"], [], *GRID]), "row 3"),
    "sheet of notes": (as_workbook(notes=[["Read me"]], data=GRID), "`sheet`"),
}


@pytest.mark.parametrize("file", QUIET.values(), ids=QUIET)
def test_another_way_to_save_a_table_gives_the_same(file):
    assert read(file).content == read(CLEAN).content
    assert read(file).warnings == ""


@pytest.mark.parametrize(("file", "warning"), WARNED.values(), ids=WARNED)
def test_what_is_skipped_or_guessed_gives_a_warning(file, warning):
    assert read(file).content == read(CLEAN).content
    assert warning in read(file).warnings


@pytest.mark.parametrize(
    ("file", "named"),
    [
        (CLEAN + "d,1\n", ["Row 5", "'town'"]),
        (CLEAN + "d,1,5,Köln,no\n", ["Row 5, column 5"]),
        ("id,,x\na,5,1\n", ["Row 2, column 2"]),
        ('id,note\na,"never closed\nb,fine\n', ["Row 2", "quote"]),
        ("id,label,Label \na,1,2\n", ["Two columns", "2 and 3"]),
        ('{"x": 1}\n{"x": 1, "x": 2}', ["Row 2", "two columns"]),
        ('{"x": 1}\n{"x": 1, "X": 2}', ["Row 2", "two columns"]),
        ('{"x": 1}\n{"x": 2', ["Row 2", "not valid JSON"]),
        ('{"rows": [{"x": 1}', ["not valid JSON"]),
        ('{"rows": [{"x": 1}, 5]}', ["Row 2", "object"]),
        ('// saved today\n{"x": 1}', ["not valid JSON"]),
        ('{"rows": 5}', ["`rows`"]),
        ('[{"x": 1}, {"x": [{"y": 1}]}]', ["Row 2, column 'x'", "ignore"]),
        ('[{"x": "\\ud800"}]', ["'x'", "Unicode"]),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["Row 1", "header_row"]),
        (CLEAN.encode() + b"d,1,\xff,\n", ["`encoding`"]),
        ("id,town\na,東京、大阪\n".encode("shift_jis"), ["not text in", "`encoding`"]),
        (gzip.compress(CLEAN.encode())[:-12], ["unpacked"]),
        (zipped(a=CLEAN, b=CLEAN), ["2 files"]),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", ["Excel", "xlsx"]),
        (as_workbook(may=GRID, june=GRID), ["'may', 'june'", "`sheet`"]),
        ("", ["empty"]),
        ("id,x\n", ["no rows"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_broken_or_ambiguous_file_is_refused_with_the_cause(file, named):
    message = refused(file)

    assert [part for part in named if part not in message] == []


@pytest.mark.parametrize(
    ("file", "options"),
    [
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        (CLEAN.replace(",", "\t"), {"separator": "tab"}),
        (CLEAN.encode("mac-roman"), {"encoding": "mac-roman"}),
        (as_workbook(may=GRID[:2], june=GRID), {"sheet": "June"}),
        ("id,a,b,label\n" + CLEAN, {"header_row": 2}),
    ],
    ids=lambda value: str(*value) if isinstance(value, dict) else "",
)
def test_an_option_replaces_a_guess(file, options):
    assert read(file, **options).content == read(CLEAN).content


@pytest.mark.parametrize(
    "cell",
    ["É", "£5 §4", "½ m²", "→←", "“ß”", "😊" * 2_000, "北京"],
    ids=lambda cell: cell[:5],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_exactly_however_unlike_prose(cell, encoding):
    table = read(f"id,label,sign\na,bc,{cell}\n".encode(encoding))

    assert (table["sign"], table.warnings) == ([cell], "")


def test_a_zero_byte_does_not_make_utf8_into_utf16():
    assert read("id,x\nab,1.5\0\n")["x"] == [1.5]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [4_095, 4_095 + 2**20, 3 * 2**20])
def test_the_first_accent_may_come_late_and_at_the_end_of_a_read(encoding, offset):
    row = "x" * 999 + "\n"
    plain = ("town\n" + row * (offset // len(row) + 1))[:offset]

    table = read(f"{plain}é\n".encode(encoding))

    assert table["town"][-1].endswith("xé")
    assert ("Windows-1252" in table.warnings) == (encoding == "cp1252")


def test_quotes_in_unquoted_tab_separated_text_are_text():
    assert read('label\tnote\na\t"Hi" she said\nb\t"open\n')["note"] == ['"Hi" she said', '"open']


def test_a_single_column_may_have_commas():
    assert read("x\n1,5\n2\n")["x"] == [1.5, 2]
    assert read("x\nyes, sir\nno\n")["x"] == ["yes, sir", "no"]


def test_a_formula_that_was_never_worked_out_stays_text():
    assert read(as_workbook(data=[["id", "x"], ["=1+1", 5]])).ids == ["=1+1"]


def test_a_warehouse_s_types_are_understood():
    table = {
        "id": pa.array([2**63 + 1], pa.uint64()),
        "price": [Decimal("0.10")],
        "day": [date(2024, 3, 4)],
        "seen": pa.array([datetime(2024, 3, 4, 9, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
        "plan": pa.array(["pro"], pa.large_string()).dictionary_encode(),
        "embedding": pa.array([[1, 2]], pa.list_(pa.float32(), 2)),
        "label": [True],
    }

    got = read(pa.table(table))

    assert (got.ids, got.labels) == ([str(2**63 + 1)], ["true"])
    assert json.loads(json.dumps(got.values.to_pylist()[0], default=str)) == {
        "price": 0.1,
        "day": "2024-03-04 00:00:00",
        "seen": "2024-03-04 09:00:00",
        "plan": "pro",
        "embedding": [1, 2],
    }


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_table_of_many_chunks_is_read_whole_and_judged_whole(kind, monkeypatch):
    monkeypatch.setattr("safelabel.tables.limits._CELLS_PER_CHUNK", 30)
    monkeypatch.setattr("safelabel.tables.formats.json_rows.MEGABYTE", 7)
    rows = [{"x": "1.234", "day": "03/04/2024", "late": None}] * 99
    frame = pd.DataFrame([*rows, {"x": "0,5", "day": "25/04/2024", "late": "word"}])
    file = {"csv": frame.to_csv(), "json": frame.to_json(orient="records")}

    got = read(file.get(kind) or frame.to_parquet())

    assert got.values["x"].num_chunks > 5
    assert got["x"] == [1234] * 99 + [0.5]
    assert (got["day"][0].month, got.types["late"]) == (4, "category")
