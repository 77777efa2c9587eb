"""Tables as other tools lay them out."""

import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.reading import NEW, as_workbook, read, refused

FRAME = pd.DataFrame({"x": [1.5, 2, 3], "town": ["a", "b", "a"], "label": ["p", "q", "p"]})
PLAIN = read(FRAME.to_csv(index=False)).content


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def rewritten(workbook, *changes):
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as parts,
        zipfile.ZipFile(file := io.BytesIO(), "w") as archive,
    ):
        for name in parts.namelist():
            xml = parts.read(name).decode()
            for old, new in changes:
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    return file.getvalue()


SAME = {
    **{way: FRAME.to_json(orient=way) for way in ("split", "columns", "index", "table")},
    "lists": json.dumps(FRAME.to_dict("list")),
    "arrays under a header": json.dumps([list(FRAME), *FRAME.to_numpy().tolist()]),
    "dataframe_split": json.dumps({"dataframe_split": FRAME.to_dict("split")}),
    "dataframe_records": json.dumps({"params": {}, "dataframe_records": FRAME.to_dict("records")}),
    "instances": json.dumps({"instances": FRAME.to_dict("records")}),
    "inputs": json.dumps({"inputs": FRAME.to_dict("list")}),
    "data": json.dumps({"total": 3, "data": FRAME.to_dict("records")}),
    "single spaces": FRAME.to_csv(sep=" ", index=False),
    "lined up": FRAME.to_string(index=False),
    **{
        encoding: parquet(FRAME, use_dictionary=False, column_encoding={"town": encoding})
        for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
    },
    "Strict OOXML": rewritten(
        as_workbook(data=[list(FRAME), *FRAME.to_numpy().tolist()]),
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
    ),
}


@pytest.mark.parametrize("file", SAME.values(), ids=SAME)
def test_another_layout_gives_the_same_table(file):
    assert read(file).content == PLAIN


def test_one_row_of_vectors_or_objects_is_no_frame():
    vectors = NEW.declare({"u": "vector", "v": "vector"})

    assert read('{"u": [1, 2], "v": [3, 4]}', vectors)["v"] == [[3, 4]]
    assert read('{"t": ["a", "b"]}', read([{"t": ["c"]}]).schema)["t"] == ["a, b"]
    assert read('{"user": {"age": 4}, "item": {"price": 2}}')["user.age"] == [4]


@pytest.mark.parametrize("as_file", [list, pa.Table.from_pylist])
def test_objects_give_columns_and_lists_of_strings_give_text(as_file):
    rows = [
        {"meta": {"page": 1, "by": {"name": "a"}}, "tags": ["x", "y"], "spans": [{"at": 1}]},
        {"meta": None, "tags": [], "spans": None},
    ]

    got = read(as_file(rows))

    assert got.values.to_pydict() == {
        "meta.page": [1, None],
        "meta.by.name": ["a", None],
        "tags": ["x, y", None],
        "spans": [None, None],
    }
    assert (got.types["tags"], "are read: 'spans'" in got.warnings) == ("text", True)
    assert read([{"meta": None, "tags": []}], got.schema)["meta.page"] == [None]
    assert read(as_file(rows), NEW.declare({"meta": "ignore"})).types["meta"] == "ignore"


def test_parquet_s_rarer_types_are_read():
    far = datetime.fromisoformat("9999-12-31")
    columns = {
        "view": pa.array([[1, 2], None], pa.list_view(pa.int8())),
        "decimals": [None, [Decimal("0.50"), Decimal("2.00")]],
        "until": [far, None],
    }

    got = read(parquet(columns, use_deprecated_int96_timestamps=True))

    assert got.values.to_pydict() == {**columns, "view": [[1, 2], None]}


def test_a_parquet_interval_is_a_duration():
    cell = b"".join(n.to_bytes(4, "little") for n in (0, 1, 1_500))
    file = parquet({"wait": pa.array([cell, None], pa.binary(12))}, store_schema=False)
    # Arrow writes no intervals, so the footer gets the field `converted_type`, 21, after the name.
    footer_length = int.from_bytes(file[-8:-4], "little") + 2
    marked = file[:-8].replace(b"wait\x00", b"wait\x25\x2a\x00", 1)

    assert read(marked + footer_length.to_bytes(4, "little") + b"PAR1")["wait"] == [86_401.5, None]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("% iris\n@RELATION iris\n@attribute x numeric\n@data\n1\n", "ARFF"),
        ("+1 1:0.5 3:2\n-1 2:1e-3\n", "libsvm"),
        ("__label__a late, again\n__label__b fine, thanks\n", "fastText"),
        ("name      age\nJo Ann     31\nBob         4\nAl          5\n", "fixed-width"),
    ],
)
def test_a_rare_format_is_refused_by_its_name(file, name):
    assert name in refused(file)


def test_one_column_with_spaces_stays_one():
    assert read("full name\nJo Ann\nBob Li\nAl Wu\n")["full name"] == ["Jo Ann", "Bob Li", "Al Wu"]


def test_a_table_without_a_header_is_read_with_the_option_and_then_without():
    schema = NEW.model_copy(update={"label_column": "column_3"})
    file = FRAME.to_csv(index=False, header=False)

    first = read(file, schema, header_row=0)

    assert (first["column_1"], first.labels) == ([1.5, 2, 3], ["p", "q", "p"])
    assert read(file, first.schema).content == first.content
    assert read(FRAME.to_json(orient="values"), schema).content == first.content


@pytest.mark.parametrize("file", ["39,clerk,north\n50,nurse,south\n", "ham\thi\nspam\tyo\nham\tok"])
def test_a_first_row_of_values_draws_a_warning(file):
    assert "header_row=0" in read(file).warnings
    assert "header_row" not in read(f"a,b,c\n{file}".replace("\t", ",,")).warnings


def test_bare_quotes_swallow_no_rows_of_a_tsv():
    file = 'label\tnote\na\t"so it opens\nb\tfine\nc\tand ends"\n'

    assert read(file).labels == ["a", "b", "c"]
    assert "`quoted=true`" in read(file).warnings
    assert read(file, quoted=True).labels == ["a"]
    sound = read('label\tnote\na\t"two\nlines"\n')
    assert (sound["note"], sound.warnings) == (["two\nlines"], "")


@pytest.mark.parametrize(
    "file",
    [
        "label,note,,\na,it came late,,\nb,fine, I think, thanks\n",
        "note,label\nit came late,b\nfine, I think, thanks,b\n",
    ],
)
def test_text_that_spills_is_joined_again(file):
    got = read(file)

    assert (got["note"][1], got.labels[1]) == ("fine, I think, thanks", "b")
    assert "spilled" in got.warnings


def test_a_remark_in_the_margin_is_no_spill():
    assert "does not name" in refused("note,label,\nit came late,a,\nit was fine,a,check\n")
    assert "Name them" in refused("label,note\na,it came late\n" + "b,it was fine,7\n" * 20)


@pytest.mark.parametrize("saved", ["<v />", "<v>0</v>"])
def test_a_formula_without_a_saved_result_is_refused(saved):
    file = rewritten(as_workbook(data=[["x", "y"], [1, "=A2*2"]]), ("<v />", saved))

    assert "Cell B2 has a formula without a saved result" in refused(file)


def test_a_result_of_zero_among_others_is_a_result():
    file = as_workbook(data=[["x", "y"], [0, "=A2*2"], [1, "=A3*2"]])
    saved = [(f"A{row}*2</f><v />", f"A{row}*2</f><v>{n}</v>") for row, n in ((2, 0), (3, 2))]

    assert read(rewritten(file, *saved))["y"] == [0, 2]


def test_a_sheet_s_escapes_are_undone():
    got = read(as_workbook(data=[["x"], ["a_x000D_\nb"], ["max_x1234_y"]]))

    assert got["x"] == ["a\r\nb", "max_x1234_y"]
