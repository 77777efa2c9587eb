import numpy as np
import pytest
from scipy import sparse

from app.learning.memo import Memo


@pytest.fixture
def doubling():
    def double(values, *_):
        double.calls += 1
        return 2 * values

    double.calls = 0
    return double


def test_equal_content_is_worked_out_once(doubling):
    memo = Memo(1_000)
    results = [memo(doubling, np.arange(4), sparse.eye_array(2).tocsr()) for _ in range(3)]
    assert doubling.calls == 1
    np.testing.assert_array_equal(results[-1], [0, 2, 4, 6])


def test_a_change_of_value_shape_type_or_option_is_worked_out_anew(doubling):
    memo, zeros = Memo(1_000), np.zeros(4)
    for inputs in [
        (zeros,),
        (zeros + 1,),
        (zeros.reshape(2, 2),),
        (zeros.astype(int),),
        (zeros, 1),
    ]:
        memo(doubling, *inputs)
    assert doubling.calls == 5


def test_it_keeps_no_more_than_its_size(doubling):
    memo = Memo(100)
    for values in [np.zeros(10), np.ones(10), np.zeros(10), np.zeros(99), np.zeros(99)]:
        memo(doubling, values)
    assert doubling.calls == 5
