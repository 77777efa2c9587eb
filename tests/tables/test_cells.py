from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.tables.reading import NEW, column, read, refused


@pytest.mark.parametrize(
    ("cell", "number"),
    {
        "1,5": 1.5,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1\u202f234,5": 1234.5,
        "1'234.50": 1234.5,
        "1,23,456.5": 123456.5,
        "1.234.567": 1234567,
        "12%": 0.12,
        "$5": 5,
        "-$5.25": -5.25,
        "5,25 €": 5.25,
        "1e-3": 0.001,
        "1,5E+3": 1500,
        "(5)": -5,
        "5-": -5,
        "−5": -5,
        "１２": 12,
        **dict.fromkeys(["", "NA", "N/A", "null", "?", "NaN", "#N/A", " None "]),
    }.items(),
)
def test_a_number_is_read_as_it_was_meant(cell, number):
    assert read(column(7, cell))["x"] == [7, number]


@pytest.mark.parametrize("stray", ["high", "inf", "-Infinity", "1e999", "5²", "1,23,4", "2,5"])
def test_a_stray_among_numbers_is_refused_with_row_and_column(stray):
    file = column(*(i / 2 for i in range(500)), stray, *range(500), separator=",")

    assert f"Row 502, column 'x': {stray!r}" in refused(file)


def test_a_mark_that_may_be_either_is_settled_by_other_cells_or_the_option():
    assert "`decimal`" in refused(column("1.234"))
    assert read(column("1.234", "0,5"))["x"] == [1234, 0.5]
    assert read("x;y\n1.234;0.5\n")["x"] == [1.234]
    assert read(column("1.234"), decimal=",")["x"] == [1234]
    thousands = read(column("1,234", separator=","))
    assert (thousands["x"], "`decimal`" in thousands.warnings) == ([1234], True)


def test_earlier_files_settle_a_mark_unless_this_one_is_of_another_kind():
    german = read(column("0,5")).schema

    assert read(column("1.234"), german)["x"] == [1234]
    assert read([{"x": "1.234"}, {"x": 1.234}], german)["x"] == [1234, 1.234]
    assert "`decimal`" in refused(column("1.234", separator=","), german)


@pytest.mark.parametrize(
    ("cell", "moment"),
    {
        **dict.fromkeys(
            [
                *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25-Mar-24"),
                *("25 March 2024", "Mar 25, 2024", "Monday, March 25th, 2024", "2024年3月25日"),
            ],
            "2024-03-25T00:00:00",
        ),
        "04.03.2024": "2024-03-04T00:00:00",
        "2024-03": "2024-03-01T00:00:00",
        "3/25/2024 12:05 AM": "2024-03-25T00:05:00",
        "2024-03-25T10:00:00+02:00": "2024-03-25T08:00:00",
        "2024-03-25 10:00:00.5 UTC": "2024-03-25T10:00:00.500000",
        "Mon, 25 Mar 2024 10:00:00 -0330": "2024-03-25T13:30:00",
    }.items(),
)
def test_a_date_is_read_as_it_was_meant(cell, moment):
    assert read(column(cell))["x"][0].isoformat() == moment


def test_a_bare_number_is_a_date_only_in_a_column_of_dates():
    file = column(45355, 20240304)

    assert read(file).types == {"x": "number"}
    assert [day.date() for day in read(file, NEW.declare({"x": "date"}))["x"]] == [
        date(2024, 3, 4)
    ] * 2


def test_the_order_of_day_and_month_is_settled_or_asked_for():
    def first(*arguments, **options):
        return read(*arguments, **options)["x"][0].date()

    doubtful, american = column("03/04/2024"), read(column("12/25/2024")).schema
    both = read(column("25/12/2024"), american).schema

    assert "Row 2, column 'x'" in refused(doubtful)
    assert first(doubtful, date_order="dmy") == date(2024, 4, 3)
    assert first(column("03/04/2024", "25/04/2024")) == date(2024, 4, 3)
    assert "`date_order`" in refused(column("24-03-25"))
    assert first(column("24-03-25"), date_order="ymd") == date(2024, 3, 25)
    assert first(doubtful, american) == date(2024, 3, 4)
    assert "`date_order`" in refused(doubtful, both)
    assert "Row 3" in refused(column("25/04/2024", "04/25/2024"))
    assert "Row 2" in refused(column("2024-02-30"), american)


@pytest.mark.parametrize("cell", ["[1, 2.5]", "[1.  2.5e0]", "{1,2.5}", [1, 2.5]])
def test_a_vector_is_an_array_or_its_text(cell):
    assert read([{"x": cell}, {"x": None}, {"x": "[]"}])["x"] == [[1, 2.5], None, None]


@pytest.mark.parametrize("cell", [[1], [1, None], [1, float("inf")], "[1, ...]", "word"])
def test_a_faulty_vector_is_refused(cell):
    assert "Row 2, column 'x'" in refused(
        [{"x": [1, 2]}, {"x": cell}], read([{"x": [1, 2]}]).schema
    )


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["01234", "90210"], "category"),
        (["0", "1", "2", "3+"] * 20, "category"),
        (["1.2.10", "1.3.11"], "category"),
        (["married civil spouse", "never been married"] * 9, "category"),
        ([f"parcel {n} came late again" for n in range(9)], "text"),
        (["这个产品非常好用我很喜欢", "快递太慢了包装也破了"], "text"),
        (["", "NA"], "ignore"),
    ],
)
def test_a_type_is_inferred(cells, kind):
    assert read(column(*cells)).types == {"x": kind}


def test_a_declared_type_wins():
    assert read(column(1, 2), NEW.declare({" X": "category"}))["x"] == ["1", "2"]
    assert read([{"x": {"a": 1}}], NEW.declare({"x": "ignore"})).types == {"x": "ignore"}


def test_ids_stay_text_and_a_repeat_is_refused():
    ids = ["007", "7", "7.0", str(2**53), str(2**53 + 1), "NA", "=1+1"]
    large = [2**53 + 1, 2**70, 1.0]

    assert read("id,x\n" + "".join(f"{id},1\n" for id in ids)).ids == ids
    assert read([{"id": id, "x": 1} for id in large]).ids == [str(int(id)) for id in large]
    assert "Row 4, column 'id': 'a' is an id used twice: row 2" in refused("id,x\na,1\nb,1\na,1")
    assert "Row 3, column 'id'" in refused("id,x\na,1\n,2")


def labels(*cells, **options):
    return read("x;label\n" + "".join(f"1;{cell}\n" for cell in cells), **options)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["0.0", "1.0", "", "1"], ["0", "1", None, "1"]),
        (["true", "TRUE", "False"], ["true", "true", "false"]),
        (["-1", "-1", "-1", "+1"], ["-1", "-1", "-1", "1"]),
        (["1.1", "1.10", "01", "1"], ["1.1", "1.10", "01", "1"]),
    ],
)
def test_a_tool_s_spelling_of_a_label_makes_no_new_class(cells, classes):
    assert (labels(*cells).labels, labels(*cells).warnings) == (classes, "")


@pytest.mark.parametrize("sent", [["1.0", "-1.0"], ["+1", "-1"], ["True", "False"]])
@pytest.mark.parametrize("as_file", [list, pa.Table.from_pylist])
def test_a_label_sent_as_a_string_comes_back_as_that_string(sent, as_file):
    first = read(as_file([{"x": 1, "label": label} for label in sent]))
    from_csv = labels(*(label.upper().removesuffix(".0") for label in sent), schema=first.schema)

    assert (first.labels, first.warnings) == (sent, "")
    assert (from_csv.labels, from_csv.warnings) == (sent, "")


@pytest.mark.parametrize("number", [float, Decimal])
def test_a_label_sent_as_a_number_is_named_without_its_point(number):
    table = pa.table({"x": [1, 2], "label": [number("1.0"), number("-1.0")]})

    assert read(table).labels == ["1", "-1"]


def test_labels_typed_by_hand_merge_with_a_warning_across_batches_too():
    first = labels("Spam", "spam ", "SPAM", "spam", "ham")
    second = labels("HAM", schema=first.schema)

    assert first.labels == ["spam"] * 4 + ["ham"]
    assert "'SPAM', 'Spam', 'spam' were taken as one class" in first.warnings
    assert (second.labels, "'HAM'" in second.warnings) == (["ham"], True)


@pytest.mark.parametrize("marker", ["-1", "?", "NA"])
def test_a_likely_marker_is_a_class_until_it_is_declared(marker):
    cells = ["cat", "dog", marker, marker]

    assert labels(*cells).labels == cells
    assert f"unlabeled={marker}" in labels(*cells).warnings
    assert labels(*cells, unlabeled=marker).labels == ["cat", "dog", None, None]
