import numpy as np
import pandas as pd
import pytest

from skshill.datasets import make_ratings
from skshill.io import read_ratings
from skshill.profiles import Profiles, Scale, on_one_scale

pytestmark = pytest.mark.filterwarnings("error")
STARS, POINTS, PERCENT, THUMBS = (1, 5, 1), (1, 10, 1), (0, 100, 1), (-1, 1, 2)
CHANGE = pd.Timestamp("2021-06-01").timestamp()


@pytest.fixture(scope="module")
def frame():
    """Ratings from 0 to 1, for any scale to be laid over."""
    return make_ratings(800, 300, 20_000, scale=(0, 1, 0), random_state=0).to_frame()


def on(scale, ratings):
    return Scale(*scale).snap(scale[0] + (scale[1] - scale[0]) * ratings)


def changed(frame, old, new):
    ratings = np.where(frame["time"] < CHANGE, on(old, frame["rating"]), on(new, frame["rating"]))
    return frame.assign(rating=ratings)


@pytest.mark.parametrize("other", [POINTS, PERCENT, THUMBS])
@pytest.mark.parametrize("order", [1, -1])
def test_a_change_is_named_and_undone(frame, other, order):
    old, new = (STARS, other)[::order]
    X = Profiles.from_frame(changed(frame, old, new))
    before = X.to_frame()
    told = rf"from {old[0]} to {old[1]} until 2021-0(5-3.|6-0.), and from {new[0]} to {new[1]} "
    with pytest.warns(UserWarning, match=told):
        mapped = on_one_scale(X)
    assert mapped.scale == new
    assert X.to_frame().equals(before)
    assert mapped.to_frame().drop(columns="rating").equals(before.drop(columns="rating"))
    share = (before["rating"] - old[0]) / (old[1] - old[0])
    expected = np.where(X.times < CHANGE, on(new, share), before["rating"])
    assert np.mean(mapped.matrix.data == expected) > 0.998
    assert on_one_scale(mapped) is mapped


def test_a_few_slips_do_not_hide_a_change(frame):
    frame = changed(frame, STARS, POINTS)
    frame.loc[frame.index[frame["time"] < CHANGE][::3000], "rating"] = 8
    with pytest.warns(UserWarning, match="from 1 to 5 until 2021-0[56]"):
        on_one_scale(Profiles.from_frame(frame))


def test_half_stars_are_no_change_and_neither_is_anything_without_times(frame):
    untimed = changed(frame, STARS, POINTS).drop(columns="time")
    for table in changed(frame, STARS, (0.5, 5, 0.5)), untimed, frame, frame.head(3):
        X = Profiles.from_frame(table)
        assert on_one_scale(X) is X


@pytest.mark.parametrize(("scale", "rating"), [((3, 5, 1), 1), ((1, 3, 1), 5), (STARS, 1)])
@pytest.mark.parametrize("when", ["min", "median", "max"])
@pytest.mark.parametrize("shift", [-1000, 1000])
def test_an_attack_is_no_change(frame, scale, rating, when, shift):
    fakes = pd.DataFrame({"user": 1000 + np.arange(3000), "item": 7, "rating": rating})
    fakes["time"] = int(frame["time"].agg(when)) + shift + np.arange(3000) // 3
    X = Profiles.from_frame(pd.concat([changed(frame, scale, scale), fakes]))
    assert on_one_scale(X) is X


@pytest.mark.parametrize("name", ["ml-latest-small", "bitcoin-alpha"])
def test_real_sites_kept_their_scale(real_data, name):
    X = read_ratings(real_data(name) / "ratings.csv")
    assert on_one_scale(X) is X
