import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from safelabel.errors import InvalidInputError
from safelabel.features.pipeline import Pipeline
from safelabel.model import archive, plain_rows
from safelabel.tables.limits import Limits
from safelabel.tables.options import ReadOptions
from safelabel.tables.reader import read_rows
from safelabel.tables.values import ValueReader
from tests.tables.reading import read


def features(columns, **options):
    got = read(pa.table(columns))
    return got.encoder(**options).encode(got.values).features


def encode_rows(encoder, rows):
    source = read_rows(rows, Limits())
    (chunk,) = source
    values = ValueReader(source, encoder.columns, encoder.notation, ReadOptions()).read(chunk)
    return chunk.cells("id").checked_text().to_pylist(), encoder.encode(values)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    words = ["late", "parcel", "great", "price", "broken", "fast"]
    columns = {
        "income": rng.lognormal(0, 2, 200),
        "Age": rng.integers(18, 80, 200),
        "plan": rng.choice(["pro", "free", "1", "true", None], 200),
        "day": pd.date_range("2020-01-01", periods=200, freq="101h"),
        "note": [" ".join(rng.choice(words, 5)) for _ in range(200)],
        "embedding": rng.normal(size=(200, 2)).tolist(),
    }
    return read(pa.table(columns))


def test_each_column_is_one_block_and_the_encoder_survives_storage(mixed):
    encoder = mixed.encoder()

    restored = archive.read(Pipeline, archive.write(encoder))

    widths = dict(zip(encoder.names, np.bincount(encoder.origins), strict=True))
    assert widths == {"income": 1, "Age": 1, "plan": 5, "day": 7, "note": 6, "embedding": 2}
    assert np.array_equal(*(e.encode(mixed.values).features for e in (encoder, restored)))


def test_ordinary_columns_pass_untouched():
    pixels = load_digits().data[:, 1:8]
    plain = np.column_stack([pixels, np.random.default_rng(0).normal(size=len(pixels))])

    assert np.array_equal(features({f"x{i}": c for i, c in enumerate(plain.T)}), plain)


def test_a_heavy_tail_is_drawn_in_whatever_its_unit_unless_scaling_is_none():
    heavy = np.sort(np.random.default_rng(0).lognormal(0, 3, 500))

    tamed = features({"x": heavy})[:, 0]

    assert tamed.max() < heavy.max() / 20
    assert (np.diff(tamed) > 0).all()
    assert features({"x": 1_000 * heavy + 5})[:, 0] == pytest.approx(1_000 * tamed + 5)
    assert np.array_equal(features({"x": heavy}, as_they_are=True)[:, 0], heavy)


def test_an_absurd_new_value_stays_far_away(mixed):
    row = {"income": 1e9, "age": 1, "plan": None, "day": None, "note": None, "embedding": None}

    _, encoded = encode_rows(mixed.encoder(), [row])

    assert encoded.features[0, 0] > 1e8
    assert np.isfinite(encoded.features).all()


def test_thousands_of_levels_stay_apart_in_few_features():
    level = np.arange(20_000) % 5_000

    encoded = features({"town": [f"t{n}" for n in level]})

    assert (encoded.shape[1], encoded.dtype) == (256, np.float32)
    assert np.array_equal(encoded[:5_000], encoded[5_000:10_000])
    assert np.abs(encoded[:1_000] @ encoded[:1_000].T - np.eye(1_000)).max() < 0.6


def test_single_precision_keeps_small_differences_between_large_numbers(monkeypatch):
    monkeypatch.setattr("safelabel.features.pipeline._SINGLE_PRECISION_FROM", 1)

    assert np.diff(features({"x": 1.7e9 + np.arange(5)})[:, 0]).tolist() == [1] * 4


def test_texts_on_one_subject_lie_together():
    rng = np.random.default_rng(0)
    subjects = [[f"{subject}{n}" for n in range(15)] for subject in ("sport", "food")]
    notes = [" ".join(rng.choice(subjects[row % 2], 8)) for row in range(100)]

    similarity = (encoded := features({"note": notes})) @ encoded.T

    assert similarity[::2, ::2].mean() > 0.3 > 0.01 > np.abs(similarity[::2, 1::2]).max()


PLAIN_ROWS = st.fixed_dictionaries(
    {
        "id": st.none() | st.integers() | st.text(max_size=3),
        "income": st.none() | st.floats(-1e12, 1e12) | st.just(float("nan")),
        " AGE": st.integers(-(10**20), 10**20),
        "plan": st.sampled_from(["pro", " PRO ", "gold", "", None, 1, True]),
        "day": st.none() | st.dates().map(str),
        "note": st.none() | st.sampled_from(["late parcel", "Great!", " ", 5]),
        "embedding": st.lists(st.floats(-9, 9) | st.integers(-9, 9), min_size=2, max_size=2),
    }
)
ODDITIES = st.dictionaries(
    st.sampled_from(["id", "income", "Income", "plan", "day", "embedding", "extra", ""]),
    st.sampled_from([1.0, 1e40, True, "1,5", "03/04/2024", "a\0b", [1, 2], [1], {}, 10**400]),
    max_size=1,
)


@settings(max_examples=250)
@given(st.lists(PLAIN_ROWS, min_size=1, max_size=3), ODDITIES)
def test_the_shortcut_gives_exactly_what_the_general_way_does(mixed_encoder, rows, oddity):
    body = json.dumps({"rows": [row | oddity for row in rows]}).encode()

    quick = plain_rows.encode(mixed_encoder, plain_rows.parse(body, Limits()), "id", Limits())

    try:
        ids, general = encode_rows(mixed_encoder, json.loads(body)["rows"])
    except InvalidInputError:
        assert quick is None
        return
    assert quick or oddity or b"\\u0000" in body
    if quick:
        assert (quick[0], quick[1].warnings) == (ids, general.warnings)
        assert np.array_equal(quick[1].features, general.features)


@pytest.fixture(scope="module")
def mixed_encoder(mixed):
    return mixed.encoder()
