"""Placeholders, boilerplate and pairs of texts, on their way to features."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from safelabel.features.cells import TableCells
from safelabel.features.cleaning import Boilerplate, find_placeholders
from safelabel.features.pipeline import Pipeline
from safelabel.features.screening import screen
from safelabel.features.sentence_encoder import EncoderId
from safelabel.model import archive
from safelabel.tables.schema import Column, Notation
from tests.tables.reading import NEW, read

AGES = list(range(18, 90))


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ([*AGES, 999, 999], (999,)),
        ([*AGES, 99, -9999, -9999, 998, 998], (-9999, 998)),
        ([1, 2, 3, 4, 5, 99, 99], (99,)),
        ([0, 250_000, -999.9, -999.9], (-999.9,)),
        ([*AGES, 999], None),
        ([*AGES, 99, 99], None),
        ([199, 299, 499, 999, 999], None),
        ([*AGES, 1000, 1000], None),
    ],
)
def test_nines_that_recur_far_from_the_other_values_are_placeholders(cells, found):
    placeholders = find_placeholders(pa.table({"x": np.array(cells, float)}), ["x"])

    assert [each.values for each in placeholders] == ([found] if found else [])


def test_a_placeholder_is_missing_in_training_and_in_any_column_of_a_new_row():
    table = pa.table({"x": [1.5, 2, 4, -9999, -9999], "y": [1.5, 2, 3, 4, 5]})
    got, declared = read(table), NEW.declare({"x": "number"})
    found, kept = (
        screen(got.values, schema, np.arange(2), np.arange(2))
        for schema in (got.schema, read(table, declared).schema)
    )
    fitted = Pipeline.fit(found.values, found.columns, Notation(), placeholders=found.placeholders)
    new = pa.table({"x": [-9999.0, None], "y": [-9999.0, None]})

    features = archive.read(Pipeline, archive.write(fitted)).encode(new).features

    assert features.tolist() == [[2, 3], [2, 3]]
    assert "-9999 in 'x'" in found.notes[0]
    assert (kept.placeholders, kept.notes) == ((), [])


def terms(of):
    return " ".join(f"Clause {n} of the {of} terms holds until day {3 * n}." for n in range(30))


MESSAGES = [f"{verb} my {noun}" for verb in ("Find", "Mend", "Return") for noun in "abcdefg"]
STYLE = "".join(f".c{n}{{margin:{n}px}}" for n in range(400))


def embedded(texts):
    """What a stored pipeline hands its encoder, which must not keep their vectors."""
    values, seen = pa.table({"t": texts}), []
    fitted = Pipeline.fit(
        values,
        [Column(name="t", type="text")],
        Notation(),
        text_blocks=True,
        sentence_encoder=EncoderId("any", "", 1, 256),
    )
    stored = archive.read(Pipeline, archive.write(fitted))
    sentences = SimpleNamespace(embed=lambda _, some: seen.extend(some) or np.ones((len(some), 1)))
    stored.transform(TableCells(values), stored.embedder(sentences, lambda _: None))
    return seen


@pytest.mark.parametrize("pattern", [terms("sales") + " {}", f"<style>{STYLE}</style><p>{{}}</p>"])
def test_only_the_part_of_a_text_that_differs_is_embedded(pattern):
    texts = [pattern.replace("{}", message) for message in MESSAGES]

    assert sorted(text.removesuffix("</p>") for text in embedded(texts)) == MESSAGES


def test_openings_that_only_many_texts_share_shrink_to_their_ends():
    texts = [f"Dear {n}, {terms(['sales', 'loan'][n % 2])} {m}" for n, m in enumerate(MESSAGES)]
    shared = Boilerplate.find("t", pa.chunked_array([texts]))

    for text, message in zip(map(shared.removed_from, texts), MESSAGES, strict=True):
        assert text.endswith(message)
        assert len(text) < len(terms("loan")) / 3


def test_long_texts_that_share_only_words_have_no_boilerplate():
    words = np.random.default_rng(0).choice(terms("sales").split(), (40, 200))

    assert Boilerplate.find("t", pa.chunked_array([list(map(" ".join, words))])) is None


def test_the_similarity_of_two_texts_is_a_feature_if_it_tells_the_class():
    rng, agree = np.random.default_rng(0), np.arange(40) % 2
    first, other, third = (
        [" ".join(f"w{n}" for n in row) for row in rng.integers(50, size=(40, 4))] for _ in "abc"
    )
    values = pa.table({"a": first, "b": np.where(agree, first, other), "c": third})
    columns = [Column(name=name, type="text") for name in "abc"]
    fitted = Pipeline.fit(values, columns, Notation(), text_blocks=True)

    paired = archive.read(Pipeline, archive.write(fitted.with_telling_pairs(values, agree, None)))

    assert paired.text.pairs == ((0, 1),)
    assert np.array_equal(paired.transform(TableCells(values), None).table[:, 1] > 0.9, agree)
