import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from skshill import CampaignDetector, Profiles
from skshill.datasets import fetch_amazon_spam, make_ratings
from skshill.detectors.campaigns._ranking import ranking_parts
from skshill.preprocessing import UserFeatures

DAY = 86_400


def parts_of(rows):
    X = Profiles.from_frame(pd.DataFrame(rows, columns=["user", "item", "rating", "time"]))
    return ranking_parts(UserFeatures(X)).set_axis(X.user_ids)


def regulars(ratings):
    """Twenty users who each give these ratings, a hundred days apart."""
    pairs = list(enumerate(ratings.items()))
    return [(f"u{user}", *pair, at * 100 * DAY) for user in range(20) for at, pair in pairs]


def test_a_short_lived_account_is_a_throwaway():
    brief = [("brief", "a", 4, 0), ("brief", "b", 4, 0)]
    throwaway = parts_of(regulars({"a": 4, "b": 4, "c": 2}) + brief)["throwaway"]
    assert throwaway[["brief", "u0"]].tolist() == [4, 0]


def test_without_times_a_short_profile_is_a_throwaway():
    parts = ranking_parts(UserFeatures([[5, 0, 0], [4, 2, 0], [0, 0, 0]]))
    assert parts["throwaway"].tolist() == [1, 0.5, 0]
    assert not parts.iloc[-1].any()


def test_opposing_the_other_raters_sways_more_than_agreeing():
    rows = [("with", "good", 5, 0), ("with", "bad", 1, 0)]
    rows += [("against", "good", 1, 0), ("against", "bad", 5, 0)]
    sway = parts_of(regulars({"good": 5, "bad": 1}) + rows)["sway"]
    assert sway["against"] > 2 * sway["with"]


def test_extreme_newcomers_polarise_their_item():
    rows = [(f"{item}{n}", item, r, 0) for item, r in [("a", 5), ("b", 3)] for n in range(20)]
    parts = parts_of([*regulars({"a": 3, "b": 3, "c": 1}), *rows])
    assert parts["polarisation"]["a0"] > 1 > 0.1 > parts["polarisation"]["b0"]


def test_a_ring_that_praises_its_own_items_keeps_good_company():
    rng = np.random.default_rng(0)
    table = rng.integers(1, 6, (120, 60)) * (rng.random((120, 60)) < 0.2)
    table[:20], table[20:, :10] = 5 * (table[:20] > 0), 0
    table[:20, :10], table[:20, 10:] = 5 * (rng.random((20, 10)) < 0.6), 0
    company = ranking_parts(UserFeatures(table))["company"]
    assert company[:20].min() > company[20:].max()


def test_new_users_need_no_ratings_and_stay_in_range():
    X = make_ratings(3000, 100, 60_000, random_state=0)
    table = UserFeatures(X[10:])
    ranking_parts(table)
    kept = pickle.dumps(table.population.without_ratings())
    assert len(kept) < X.matrix.nnz
    new = ranking_parts(UserFeatures(X[:10], pickle.loads(kept)))
    np.testing.assert_allclose(new, ranking_parts(UserFeatures(X))[:10], atol=0.03)
    wild = Profiles([[1e9] * 101, [-1e9] * 101], times=np.linspace(0, 9e9, 202))
    assert ranking_parts(UserFeatures(wild, table.population)).sum(axis=1).between(-8, 16).all()


def amazon(folder):
    return fetch_amazon_spam(source=folder)


def bitcoin(folder):
    X = Profiles.from_frame(pd.read_csv(folder / "ratings.csv"))
    labels = pd.read_csv(folder / "labels.csv", index_col="user")["label"]
    return X, labels.reindex(X.user_ids, fill_value=-1).to_numpy()


def yelp(folder):
    columns = ["user", "item", "rating", "label", "time"]
    frame = pd.read_csv(folder / "metadata.gz", sep=" ", names=columns, parse_dates=[4])
    X = Profiles.from_frame(frame)
    return X, (frame.groupby("user")["label"].min()[X.user_ids] < 0).to_numpy(int)


@pytest.mark.parametrize(
    ("name", "load", "least"),
    [("amazon-spam", amazon, 0.955), ("bitcoin-alpha", bitcoin, 0.8), ("yelpchi", yelp, 0.675)],
)
def test_real_fraud_is_ranked_high(name, load, least, real_data):
    X, y = load(real_data(name))
    assert roc_auc_score(y[y >= 0], CampaignDetector().fit(X).scores_[y >= 0]) > least
