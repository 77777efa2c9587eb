import numpy as np
import pytest

from safelabel.features.duplicates import are_same_rows

NO_IDS, COUNTED = np.full(200, -1), np.arange(200)


def draw(kinds, seed):
    return np.random.default_rng(seed).integers(kinds, size=200).astype(np.uint64)


@pytest.mark.parametrize("kinds", [4, 50, 400, 10**9])
@pytest.mark.parametrize("ids", [NO_IDS, COUNTED])
def test_new_rows_of_a_discrete_table_are_not_known_even_if_their_ids_collide(kinds, ids):
    assert not any(are_same_rows(draw(kinds, 0), draw(kinds, seed), ids).any() for seed in (1, 2))


@pytest.mark.parametrize("kinds", [4, 50, 400, 10**9])
def test_ids_that_come_with_their_values_tell_in_any_table(kinds):
    known, is_old = draw(kinds, 0), COUNTED < 60
    new = np.where(is_old, known, draw(kinds, 1))

    assert (are_same_rows(known, new, np.where(is_old, COUNTED, -1)) == is_old).all()


@pytest.mark.parametrize("known", [draw(1000, 0), draw(10**9, 0), draw(10**9, 0).repeat(2)[:200]])
def test_values_alone_tell_where_chance_does_not_explain_them(known):
    new = np.r_[known[:80], draw(1000, 1)[80:]]

    assert are_same_rows(known, new, NO_IDS)[:80].all()
