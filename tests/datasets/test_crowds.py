import numpy as np
import pytest

from skshill.datasets import make_ratings

N_USERS, N_ITEMS = 1000, 300


def crowd(name):
    """Return the ratings that a crowd adds, after checking that it leaves the rest alone."""
    plain = make_ratings(N_USERS, N_ITEMS, random_state=0).to_frame()
    ratings = make_ratings(N_USERS, N_ITEMS, crowds=[name], random_state=0).to_frame()
    is_new = (ratings["user"] >= N_USERS) | (ratings["item"] >= N_ITEMS)
    assert ratings[~is_new].reset_index(drop=True).equals(plain)
    return ratings[is_new]


def test_a_launch_is_one_day_of_praise_by_members_and_newcomers():
    ratings = crowd("launch")
    assert ratings["item"].nunique() == 1
    assert np.ptp(ratings["time"]) < 86_400
    assert ratings["rating"].mean() > 4.2
    assert 0 < (ratings["user"] >= N_USERS).mean() < 1


def test_a_polarising_item_is_rated_at_both_ends():
    shares = crowd("polarising")["rating"].value_counts(normalize=True)
    assert min(shares[1], shares[5]) > 0.35


def test_fans_love_many_items_of_their_own():
    ratings = crowd("fans")
    assert ratings.groupby("user").size().mean() > 8
    assert ratings["rating"].mean() > 4.2


def test_one_review_accounts_flock_to_one_item():
    ratings = crowd("one_review")
    assert ratings["user"].is_unique
    assert ratings["item"].value_counts(normalize=True).max() > 0.24


def test_a_questionnaire_is_answered_whole_and_at_once():
    by_user = crowd("questionnaire").groupby("user")
    assert (by_user.size() == 10).all()
    assert (by_user["time"].nunique() == 1).all()


def test_fans_love_most_of_a_series_and_others_like_a_few_parts_less():
    ratings = crowd("series")
    series = ratings[ratings["item"] >= N_ITEMS]
    n_parts, by_user = series["item"].nunique(), series.groupby("user")
    assert 5 <= n_parts <= 20
    is_fan = by_user["item"].transform("size") > 0.6 * n_parts
    fans, others = series[is_fan], series[~is_fan]
    assert (fans["rating"] == 5).mean() > 0.5
    assert others["rating"].mean() < fans["rating"].mean() - 0.7
    assert 0 < (fans["user"] >= N_USERS).mean() < 1
    assert 0.3 < (fans.groupby("user")["time"].agg(np.ptp) < 3600).mean() < 0.9
    assert ratings[ratings["item"] < N_ITEMS]["user"].is_unique


def test_an_unknown_crowd_is_refused():
    with pytest.raises(ValueError, match=r"'mob'\. Choose among \['launch'"):
        make_ratings(crowds=["mob"])
