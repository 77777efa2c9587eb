"""What a model learns from, and what it must not."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import RidgeClassifier

from safelabel.features.pipeline import Pipeline
from safelabel.features.screening import screen
from safelabel.model import archive
from safelabel.tables.schema import Column
from tests.tables.reading import NEW, read

ROWS = np.arange(200)
CLASSES = ROWS % 2
LABELED = ROWS[:80]


def random():
    return np.random.default_rng(0)


def screened(schema=NEW, **columns):
    got = read(pd.DataFrame({"noise": random().normal(size=200), **columns}).to_parquet(), schema)
    return got, screen(got.values, got.schema, LABELED, CLASSES[LABELED])


def used(found):
    return [column.name for column in found.columns]


def accuracy(cells):
    """Of a linear model on the stored encoder's features, on the unlabeled rows."""
    got, found = screened(x=cells)
    fitted = Pipeline.fit(got.values, found.columns, got.schema.notation, gaps=found.gaps)
    features = archive.read(Pipeline, archive.write(fitted)).encode(got.values).features
    model = RidgeClassifier().fit(features[:80], CLASSES[:80])
    return model.score(features[80:], CLASSES[80:])


MISLEADING = {
    "n": ROWS + 1,
    "countdown": 5_000 - 10 * ROWS,
    "two files": ROWS % 100,
    "shuffled": random().permutation(200),
    "customerID": random().choice(10**9, 200),
    "seconds taken": np.where(ROWS < 80, random().random(200), np.nan),
    "checked by": np.where(ROWS < 70, "ann", None),
}
SOUND = {
    "odometer": random().integers(1, 50, 200).cumsum(),
    "depth": ROWS * 0.25,
    "income": random().choice(10**6, 200, replace=False),
    "price index": random().choice(10**4, 200, replace=False),
    "age": np.sort(random().integers(18, 80, 200)),
    "often missing": np.where(ROWS % 3, np.nan, random().random(200)),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_a_misleading_column_is_left_out_unless_it_is_declared(name):
    got, found = screened(**{name: MISLEADING[name]})
    declared = NEW.declare({name: got.types[name]})

    assert used(found) == ["noise"]
    assert f"{name!r}. Declaring" in " ".join(found.notes)
    assert name in used(screened(declared, **{name: MISLEADING[name]})[1])


def test_measurements_stay_however_they_are_ordered():
    _, found = screened(**SOUND)

    assert (used(found), found.notes, found.gaps) == (["noise", *SOUND], [], frozenset())


def test_a_counter_that_is_the_only_column_is_used_with_a_note():
    _, found = screened(noise=ROWS)

    assert (used(found), "for want of any other" in found.notes[0]) == (["noise"], True)


@pytest.mark.parametrize(
    "cells",
    [
        np.ones(200),
        random().normal(1e6, 1e3, 200).round(2),
        pd.date_range("2024-01-01", periods=200, freq="31h"),
        [f"cabin{n}" for n in ROWS],
    ],
    ids=["one value", "numbers", "dates", "serials"],
)
def test_a_gap_that_goes_with_a_class_is_learned_from(cells):
    assert accuracy(pd.Series(cells).where(CLASSES == 1)) == 1


def test_the_hours_before_and_after_midnight_lie_together():
    hours = np.where(CLASSES, random().choice([22, 23, 0, 1], 200), random().integers(6, 18, 200))

    assert accuracy([f"{hour}:{n % 60:02}" for n, hour in enumerate(hours)]) == 1


def words(letters="bcdfghklmnprstvz"):
    return ["".join(word) for word in random().choice(list(letters), (200, 5))]


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("{word} {part}", ["kettle", "trowel"]),
        ("https://{word}.example/{part}/7", ["cart", "news"]),
        ("{word}_{part}", ["in", "out"]),
        ("{word}{part}Set", ["Kettle", "Trowel"]),
        ("{word}{part}", ["주전자", "모종삽"]),
        ("{word}{part}", ["👍", "👎"]),
        ("so it is {word} {part}", ["👍", "👎"]),
    ],
)
def test_the_parts_of_short_strings_are_learned_from(pattern, parts):
    cells = [pattern.format(word=word, part=parts[n % 2]) for n, word in enumerate(words())]

    assert accuracy(cells) > 0.95


def test_combinations_of_a_few_words_are_text_though_each_repeats():
    titles = [f"{brand} {ware}" for brand in words()[:10] for ware in words("aeiou")[:5]]

    assert screened(x=titles * 4)[0].types["x"] == "text"


def test_serial_numbers_and_repeated_names_are_no_text():
    got, found = screened(
        key=[
            str(uuid.UUID(bytes=each.tobytes())) for each in random().integers(2**63, size=(200, 2))
        ],
        ticket=[f"CASE-{n:05}" for n in ROWS],
        town=[f"{word} Bay" for word in words()[:25]] * 8,
    )

    assert (used(found), got.types["town"]) == (["noise", "town"], "category")


def test_a_category_turns_out_short_text_but_not_in_a_stored_dataset():
    titles = [{"x": f"{word} {['kettle', 'pan'][n % 2]}"} for n, word in enumerate(words())]
    stored = NEW.model_copy(update={"columns": (Column(name="x", type="category"),)})

    assert read(titles, read(titles[:3]).schema).types == {"x": "text"}
    assert read(titles, stored).types == {"x": "category"}


def test_a_code_is_known_in_single_precision():
    codes = [250.01, 401.9, 123456789]
    got = read([{"x": code} for code in codes], NEW.declare({"x": "category"}))
    sent = pa.table({"x": [*np.float32(codes).tolist(), 250.02]})

    encoded = got.encoder().encode(read(sent, got.schema).values)

    assert np.array_equal(encoded.features[:3], got.encoder().encode(got.values).features)
    assert list(encoded.warnings) == [3]


def test_a_note_says_that_the_files_behind_paths_were_not_opened():
    _, found = screened(clip=[f"calls/{n:x}.wav" for n in ROWS])

    assert (
        "'clip' are paths of images, audio or video. The files were not opened" in found.notes[-1]
    )
