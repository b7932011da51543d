import numpy as np
import pytest

from skshill.profiles import Levels


@pytest.mark.parametrize(
    "values",
    [[1], [0, 1], [1, 2, 3, 4, 5], np.arange(1, 11) / 2, [*range(-10, 0), *range(1, 11)]],
)
def test_each_value_in_use_is_a_level(values):
    ratings = np.random.default_rng(0).choice(values, 5000)
    levels = Levels.of(ratings)
    assert len(levels) == len(values)
    assert levels.index(ratings).dtype == np.int8
    assert (levels.values[levels.index(ratings)] == ratings).all()
    assert levels.lows.tolist() == levels.highs.tolist() == list(values)


def test_a_fine_scale_is_cut_into_ranges():
    ratings = np.arange(101)
    levels = Levels.of(ratings)
    assert levels.values.tolist() == list(range(0, 101, 10))
    places = levels.index(ratings)
    assert levels.lows.tolist() == [ratings[places == level].min() for level in range(11)]
    assert levels.highs.tolist() == [ratings[places == level].max() for level in range(11)]


def test_strays_join_the_nearest_end():
    levels = Levels.of([*[1, 2, 3, 4, 5] * 1000, 999, -99])
    assert levels.values.tolist() == [1, 2, 3, 4, 5]
    assert levels.index([999, -99]).tolist() == [4, 0]


def test_a_rare_low_mark_is_no_stray():
    assert Levels.of([*[4, 5] * 5000, 1]).values.tolist() == [1, 4, 5]


def test_no_ratings_have_no_levels_and_nan_is_refused():
    assert len(Levels.of([])) == 0
    with pytest.raises(ValueError, match="must be finite"):
        Levels.of([1, np.nan])
