import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import date, datetime, time

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from safelabel.errors import InvalidInputError
from tests.tables.reading import as_parquet, as_workbook, read

WORDS = st.text("abéß€ ,;|\"'\n=<", min_size=1, max_size=8).map(lambda text: f"w{text}w")
ROW = st.fixed_dictionaries(
    {
        "count": st.integers(-(10**9), 10**9),
        "price": st.none() | st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
        "day": st.none() | st.dates(date(1970, 1, 1), date(2060, 1, 1)),
        "word": st.none() | WORDS,
        "label": st.sampled_from([None, 0, 1]),
    }
)
# One row that leaves no doubt about the decimal mark or the order of day and month.
TELLING = {"count": 1, "price": 0.25, "day": date(2024, 3, 25), "word": "w", "label": 1}
TABLES = st.lists(ROW, max_size=8).map(
    lambda rows: [{"id": f"{i:03}", **TELLING, **row} for i, row in enumerate([*rows, TELLING])]
)


@st.composite
def as_delimited(draw, rows):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    names, marks = draw(st.permutations(list(rows[0]))), pick(",.", ".,", " ,")
    grouping, missing = pick("", ","), pick("", "NA", "null", "?")
    day = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%dT00:00:00Z")
    label = pick("{}", "{}.0", " {} ")

    def spelt(name, cell):
        if cell is None:
            return missing if name in ("price", "day") else ""
        if name in ("count", "price"):
            return format(cell, grouping).translate(str.maketrans(",.", marks))
        return (
            format(cell, day) if name == "day" else label.format(cell) if name == "label" else cell
        )

    separator, index, margin = pick(*",;\t|"), pick(0, 1), pick([], ["", ""])
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=separator,
        lineterminator=pick("\n", "\r\n"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    text.write(pick("", f"sep={separator}\n", "Report of May\n\n"))
    header = [pick(name, f" {name} ") for name in names]
    header = [pick(name, name.upper()) if name in ("id", "label") else name for name in header]
    writer.writerow([""] * index + header + margin)
    for number, row in enumerate(rows):
        writer.writerow([number] * index + [spelt(name, row[name]) for name in names] + margin)
        text.write(pick("", "", "\n"))
    return text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def in_other_formats(rows):
    def typed(cell):
        return datetime.combine(cell, time()) if isinstance(cell, date) else cell

    sparse = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    return [
        json.dumps({"rows": rows}, default=str).encode(),
        "\n".join(json.dumps(row, default=str) for row in sparse).encode(),
        as_workbook(data=[list(rows[0]), *([typed(c) for c in row.values()] for row in rows)]),
        as_parquet(pa.Table.from_pylist(rows)),
    ]


@settings(max_examples=150)
@given(TABLES, st.data())
def test_one_table_in_many_dialects_gives_one_dataset(rows, data):
    file = data.draw(as_delimited(rows))

    got = read(gzip.compress(file) if data.draw(st.booleans()) else file)

    assert got.content == read(pa.Table.from_pylist(rows)).content
    assert got["price"] == [row["price"] for row in rows]


@settings(max_examples=25)
@given(TABLES)
def test_one_table_in_many_formats_gives_one_dataset(rows):
    first, *others = (read(file).content for file in in_other_formats(rows))

    assert others == [first] * 3


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
CELL_PIECES = [*"0129.,-+/:e %$()[]{}T", "2024", "Mar", "inf", "NA", "٣", "½"]
ODD_CELLS = st.lists(st.sampled_from(CELL_PIECES), max_size=8).map("".join)


@settings(max_examples=300)
@given(
    st.lists(JSON_VALUES | ODD_CELLS, min_size=1, max_size=3),
    st.sampled_from(["id", "label", "n", "d", "v", "c", "new"]),
)
def test_any_cell_is_read_or_refused(cells, name):
    row = {"n": 1, "d": "2024-03-25", "v": [1, 2], "c": "a", "new": None}

    with suppress(InvalidInputError):
        got = read([{**row, name: cell} for cell in cells], read([row]).schema)
        assert len(got.values) == len(cells)
