"""Durations, times of day, numbers with a unit, and codes."""

from datetime import time, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from safelabel.tables.schema import Column
from safelabel.tables.values import conform
from tests.tables.reading import NEW, as_workbook, column, read, refused


def stored_with(kind):
    """A dataset from before units were read."""
    return NEW.model_copy(update={"columns": (Column(name="x", type=kind),)})


@pytest.mark.parametrize(
    ("cell", "seconds"),
    {
        **dict.fromkeys(
            [
                *("1:05", "01:05:00", "0 days 01:05:00", "PT1H5M", "P0DT1H5M0S", "1h 5m", "1h05"),
                *("1 hour and 5 minutes", "65 min", "1:05 a.m.", "03:05:00+02:00", "3900"),
            ],
            3_900,
        ),
        "1 day, 0:00:01.5": 86_401.5,
        "1.00:00:01": 86_401,
        "-1 days +23:00:00": -3_600,
        "12:30 AM": 1_800,
        "2 pm": 50_400,
        "4:35.5": 275.5,
    }.items(),
)
def test_a_duration_or_a_time_of_day_is_read_as_seconds(cell, seconds):
    assert read(column("100:00:07", cell))["x"] == [360_007, seconds]


@pytest.mark.parametrize("ticks", ["s", "ms", "us", "ns"])
def test_ticks_of_any_unit_give_what_text_and_sheets_give(ticks):
    wait = timedelta(minutes=19, seconds=21)
    schema = read(column("00:19:21")).schema
    files = [
        pa.table({"x": pa.array([wait], pa.duration(ticks))}),
        pa.table({"x": [time(0, 19, 21)]}),
        as_workbook(data=[["x"], [wait]]),
    ]

    assert [read(file, known)["x"] for file in files for known in (NEW, schema)] == [[1_161]] * 6


def test_a_player_s_times_have_minutes_first_in_later_files_too():
    first = read(column("59:07", "1:02:10"))

    assert (first["x"], "m:ss" in first.warnings) == ([3_547, 3_730], True)
    assert read(column("3:25"), first.schema)["x"] == [205]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["13,4 kg", "5KG", "NA"], [13.4, 5, None]),
        (["1,200.5 sq. ft.", "950 sq ft"], [1200.5, 950]),
        (["1,200 sec", "0.5 secs"], [1200, 0.5]),
        (["-3 °C", "20°C"], [-3, 20]),
        (["Rs. 1,200", "Rs. 0.50"], [1200, 0.5]),
        ([f"{n} widgets" for n in range(10)], list(range(10))),
    ],
)
def test_numbers_that_share_a_unit_are_numbers(cells, numbers):
    got = read(column(*cells))

    assert (got["x"], "Read as numbers in" in got.warnings) == (numbers, True)


def test_later_rows_keep_to_the_unit():
    weights, waits = read(column("5 kg")).schema, read(column("45 min")).schema

    assert read([{"x": 7}, {"x": "8kg"}], weights)["x"] == [7, 8]
    assert "'5 lb' is not like the column's numbers in 'kg'" in refused(column("5 lb"), weights)
    assert read(column("1:30:00", "2 h"), waits)["x"] == [90, 120]
    assert read(column("2 bags"), NEW.declare({"x": "number"}))["x"] == [2]


@pytest.mark.parametrize(
    "cells", [["2WD", "4WD"], ["2D", "3D"], ["1st", "2nd"], ["500 g", "2 kg"], ["2:1", "0:3"]]
)
def test_codes_and_mixed_units_stay_categories(cells):
    assert read(column(*cells)).types == {"x": "category"}


def test_a_stray_among_quantities_is_quoted():
    assert "'heavy'" in read(column(*(f"{n} kg" for n in range(15)), "heavy")).warnings


def test_a_stored_dataset_reads_such_cells_as_it_did():
    ticks = pa.table({"x": pa.array([5_000], pa.duration("ms"))})

    assert read(ticks, stored_with("number"))["x"] == [5_000]
    assert read(column("5 kg"), stored_with("category"))["x"] == ["5 kg"]
    assert "not a number" in refused(column("5 kg"), stored_with("number"))


@pytest.mark.parametrize("codes", [[5411, 742, 8011], ["5411", "742", "8011"]])
def test_codes_that_the_file_marks_are_a_category(codes):
    frame = pd.DataFrame({"x": pd.Categorical(codes), "y": codes})

    for file in (frame.to_parquet(), frame.to_json(orient="table")):
        assert read(file).types == {"x": "category", "y": "number"}


def test_unmarked_codes_draw_a_hint_and_amounts_do_not():
    table = {
        "trade": [5411, 5812, 7299, 4121] * 10,
        "regionCode": [1, 2, 3, 4] * 10,
        "year": [2020, 2021, 2022, 2023] * 10,
        "price": [199, 299, 499, 999] * 10,
        "rooms": [1, 2, 3, 9] * 10,
    }

    assert "look like codes: 'trade', 'regionCode'. " in read(pa.table(table)).warnings


def test_a_later_file_can_show_that_all_times_were_minutes_and_seconds():
    first = read(column("3:25", "12:00"))
    later = read(column("45:10", "3:25"), first.schema)

    def stored(batch):
        return conform([batch.values], later.schema.columns, later.schema.notation)["x"].to_pylist()

    assert (first["x"], stored(first), stored(later)) == ([12_300, 43_200], [205, 720], [2710, 205])
    assert read(column("45:10"), read(column("3:25 PM")).schema)["x"] == [162_600]
