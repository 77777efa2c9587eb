import csv
import io
from datetime import datetime

import pyarrow as pa
import pytest

from safelabel.tables.export import export
from tests.tables.reading import read

RISKY = ["=1+1", "'=1+1", "''@x", "-5", "'-5", "'tis", "+a, b"]


def exported(table, kind="csv"):
    return b"".join(export(table.schema, [table[:3], table[3:]], kind))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_an_export_is_read_back_as_it_was(kind):
    table = {
        "id": RISKY,
        "=sum": RISKY[::-1],
        "zip": pa.array(["10115", "5 kg"] * 3 + [None]).dictionary_encode(),
        "grade": pa.array([None, "1"] * 3 + ["2"]).dictionary_encode(),
        "size, net": [1.234] * 6 + [None],
        "day": [datetime.fromisoformat("2024-03-04T05:06")] * 7,
        "embedding": pa.array([[0.1, -2e-9]] * 6 + [None], pa.list_(pa.float32())),
        "label": ["@home", "1.0", None, "-", "-", "-", "-"],
    }
    first = read(pa.table(table))
    rows = first.values.add_column(0, "id", [first.ids]).append_column("label", [first.labels])

    assert read(exported(rows, kind)).content == first.content
    assert first.ids == RISKY


def test_no_cell_of_a_csv_export_starts_as_a_formula():
    text = exported(pa.table({"id": range(7), "=x": RISKY})).decode()

    cells = [row[1] for row in csv.reader(io.StringIO(text))]

    assert cells == ["'=x", "'=1+1", "''=1+1", "'''@x", "-5", "''-5", "'tis", "'+a, b"]


@pytest.mark.parametrize("header", ["id,x", '"id","x"', '"a, b",x'])
def test_another_program_s_file_keeps_its_apostrophes(header):
    assert read(f'{header}\n"a","\'=1+1"\n')["x"] == ["'=1+1"]
