"""The baseline is the model that the same job would give had the unlabeled rows never been sent."""

from datetime import date, timedelta

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from safelabel import SafeLabelClassifier

WORDS = [
    ["late", "broken", "refund", "parcel", "again"],
    ["great", "fast", "thanks", "parcel", "price"],
]


def customers(numbers, odd=False):
    """The odd ones are in other units, years, levels and words."""
    for number in numbers:
        rng, side = np.random.default_rng(number), number % 2
        yield {
            "id": f"c{number}",
            "spend": None if number % 5 == 0 else rng.lognormal(side) * (1_000 if odd else 1),
            "visits": number if odd else 1,
            "plan": f"plan {rng.integers(40 if odd else 3) + side}",
            "joined": str(date(1990 if odd else 2024, 1, 1) + timedelta(int(rng.integers(300)))),
            "embedding": None if number % 7 == 0 else rng.normal(side / 2 + 9 * odd, 1, 3).tolist(),
            "note": " ".join(
                rng.choice(WORDS[side] + WORDS[1 - side][:4] + ["zebra"] * 9 * odd, 4)
            ),
            "label": ["leaves", "stays"][side],
        }


def test_no_unlabeled_row_has_a_part_in_the_baseline(api):
    labeled, new = list(customers(range(60))), list(customers(range(1_000, 1_200)))
    unlabeled = [
        row | {"label": None}
        for odd in (0, 1)
        for row in customers(range(100 + 200 * odd, 250 + 200 * odd), odd)
    ]
    for name, rows in {"alone": labeled, "with": unlabeled[:9] + labeled + unlabeled[9:]}.items():
        api.create(rows, name, columns={"note": "text"})

    alone, beside = (
        api.train(dataset=name, model=name, method="auto") for name in ("alone", "with")
    )

    assert [row["baseline"] for row in api.predict(beside, new)] == [
        row["label"] for row in api.predict(alone, new)
    ]
    ours, theirs = api.get(beside), api.get(alone)
    assert ours["params"]["twin_candidates"] == theirs["params"]["candidates"]
    assert ours["params"]["twin_kernels"] == theirs["params"]["kernels"]
    assert ours["safety"]["baseline_accuracy"] == theirs["safety"]["accuracy"] < 1


def test_unlabeled_rows_fill_no_gap_and_make_no_near_copy_for_the_baseline():
    rng, truth = np.random.default_rng(0), np.arange(40) % 2
    rows = rng.normal(size=(40, 5)) + truth[:, None]
    rows[::4, 0], rows[-6:] = np.nan, rows[:6] + 0.05
    unlabeled = np.r_[rows + rng.normal(scale=0.05, size=rows.shape), rng.normal(9, size=(60, 5))]

    alone = SafeLabelClassifier().fit(rows, truth)
    beside = SafeLabelClassifier().fit(np.r_[rows, unlabeled], np.r_[truth, np.full(100, np.nan)])

    new = rng.normal(0.5, size=(500, 5))
    new[::2, 0] = np.nan
    assert np.array_equal(beside.predict_baseline(new), alone.predict(new))
    assert beside.safety_.baseline == alone.safety_.model


@pytest.mark.parametrize("seed", [0, 1])
def test_unlabeled_rows_in_a_wrong_unit_cannot_spoil_the_model(seed):
    rows, truth = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(rows))
    rows, truth, new, new_truth = (
        rows[order[:400]],
        truth[order[:400]],
        rows[order[400:]],
        truth[order[400:]],
    )
    rows[250:, :18] *= 100

    model = SafeLabelClassifier().fit(rows, np.where(np.arange(400) < 100, truth, np.nan))

    alone = SafeLabelClassifier().fit(rows[:100], truth[:100])
    assert np.array_equal(model.predict_baseline(new), alone.predict(new))
    assert model.score(new, new_truth) >= alone.score(new, new_truth) - 0.01
