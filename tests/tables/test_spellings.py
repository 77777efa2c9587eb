"""One value in several spellings."""

import pyarrow as pa
import pytest

from safelabel.tables.spellings import replaced_values, slips
from tests.tables.reading import NEW, column, read, refused


@pytest.mark.parametrize(
    ("first", "later", "values"),
    [
        (["True", "False"], ["1", "0.0", "", "TRUE"], ["true", "false", None, "TRUE"]),
        (["Y", "N"], ["yes", "FALSCH", "maybe"], ["y", "n", "maybe"]),
        (["1", "0"], ["True", "no", "NA"], [1, 0, None]),
        (["04100", "10115"], ["4100", "4100.0", "10115"], ["04100", "04100", "10115"]),
        # Nothing is certain in these.
        (["yes", "no"], ["1", "2"], ["1", "2"]),
        (["F"], ["0"], ["0"]),
        (["001", "01", "1"], ["1", "01"], ["1", "01"]),
    ],
)
def test_a_later_file_is_read_in_the_first_one_s_spelling(first, later, values):
    assert read(column(*later), read(column(*first)).schema)["x"] == values


def test_stored_types_and_lost_zeros_are_spellings_too():
    flags = read(pa.table({"x": [True, False]})).schema
    codes = read(column("4100", "10115"), NEW.declare({"x": "category"})).schema
    later = read(column("04100", "00123"), codes)

    assert read(pa.table({"x": [1.0, 0.0]}), flags)["x"] == ["true", "false"]
    assert (later["x"], "'04100' as '4100'" in later.warnings) == (["4100", "00123"], True)


def test_a_measurement_takes_no_truth_value():
    assert "'true' is not a number" in refused(column("true"), read(column("1", "5")).schema)


def test_a_stored_dataset_keeps_each_spelling():
    stored = read(column("True", "False")).schema.with_notation(spellings={})

    assert read(column("1", "0"), stored)["x"] == ["1", "0"]


@pytest.mark.parametrize(
    ("earlier", "now", "found"),
    [
        ({"M": 9, "F": 11}, {"Male": 8, "Female": 4}, (["F", "M"], ["Male", "Female"])),
        ({"M": 50, "F": 50}, {"m": 20, "W": 20}, (["F"], ["W"])),
        ({"a": 50, "b": 50}, {"a": 10, "b": 10, "c": 20}, None),
        ({"a": 80, "b": 20}, {"a": 8, "c": 3}, None),
        ({"Ann": 1, "Bo": 1, "Cy": 2}, {"Di": 1, "Ed": 20}, None),
    ],
)
def test_values_that_gave_way_to_others_are_told_from_new_ones(earlier, now, found):
    assert replaced_values(earlier, now) == found


@pytest.mark.parametrize("slip", ["biling", "billign", "billingg", "bolling", "ibilling", "Illing"])
def test_a_slip_of_the_finger_is_traced_to_its_class(slip):
    assert slips({"billing": 9, "returns": 9, slip: 1}) == {slip: "billing"}


def test_classes_that_are_meant_to_be_alike_are_no_slips():
    common = dict.fromkeys(["type 1", "grade_a", "AUS", "male", "tier", "billing"], 9)
    rare = dict.fromkeys(["type 2", "grade_b", "AUT", "female", "tier2", "raer"], 1)

    assert slips(common | rare | {"biling": 2, "rare": 2}) == {}
