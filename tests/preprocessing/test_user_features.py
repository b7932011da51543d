import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score

from skshill import Profiles
from skshill.attacks import AverageAttack, CloneAttack
from skshill.datasets import make_ratings
from skshill.preprocessing import UserFeatures
from skshill.preprocessing._columns import COLUMNS

# Large enough for several blocks, with some profiles too short to have a coherence.
SITE = make_ratings(6000, 400, 80_000, min_ratings=1, random_state=0)
NAMES = list(COLUMNS)


@pytest.fixture(scope="module")
def table():
    return UserFeatures(SITE)


def test_columns_equal_their_definitions(table):
    frame = SITE.to_frame()
    item = frame.groupby("item")["rating"]
    centred = (frame["rating"] - frame["rating"].mean()) / 4
    frame["count"], frame["mean"] = item.transform("size"), item.transform("mean")
    frame["lift"] = (centred.groupby(frame["item"]).transform("sum") - centred) / (
        frame["count"] + 1
    )
    frame["residual"], frame["rank"] = centred - frame["lift"], frame["count"].rank()
    frame["rarity"] = -np.log((frame["rank"] - 0.5) / len(frame) + 0.01)
    frame["high"], user = frame["rating"] == 5, frame.groupby("user")
    expected = {
        "length": user.size(),
        "mean_rating": user["rating"].mean(),
        "high_share": user["high"].mean(),
        "first_time": user["time"].min(),
        "lifetime": user["time"].max() - user["time"].min(),
        "mean_item_count": user["count"].mean(),
        "mean_item_rating": user["mean"].mean(),
        "rarity": user["rarity"].mean(),
        "highest_item_lift": user["lift"].max(),
        "bias": user["residual"].mean(),
        "residual_spread": np.sqrt(user["residual"].var(ddof=0) + 1e-4),
    }
    for name, values in expected.items():
        assert_allclose(table[name], values, atol=1e-9, err_msg=name)


def test_a_column_is_kept_and_a_frame_holds_the_same(table):
    assert table["slope"] is table["slope"]
    names = ["slope", "overlap", "length"]
    expected = pd.DataFrame({name: table[name] for name in names}, dtype=float)
    pd.testing.assert_frame_equal(table.to_frame(names), expected)


def test_order_does_not_matter(table):
    users, items = map(np.random.default_rng(0).permutation, SITE.shape)
    entries = SITE.matrix.tocoo()
    matrix = sparse.coo_array((entries.data, (users[entries.row], items[entries.col])), SITE.shape)
    shuffled, names = UserFeatures(Profiles(matrix, times=SITE.times)), [*NAMES, "overlap"]
    assert_allclose(shuffled.to_frame(names).iloc[users], table.to_frame(names), atol=1e-8)
    assert_array_equal(shuffled.user_keys[users], table.user_keys)
    assert_array_equal(shuffled.item_keys[items], table.item_keys)


def test_some_of_the_population_get_their_own_values(table):
    part = UserFeatures(SITE[100:200], table.population, is_new=False)
    assert_allclose(part.to_frame(NAMES), table.to_frame(NAMES)[100:200], atol=1e-12)


def test_a_new_user_is_measured_as_the_only_addition(table):
    old = UserFeatures(SITE[5:])
    old.to_frame(NAMES)
    kept = pickle.dumps(old.population.without_ratings())
    new, whole = UserFeatures(SITE[:5], pickle.loads(kept)).to_frame(NAMES), table.to_frame(NAMES)
    # Any change in the population gives the factorisation another random start.
    gaps = ((new - whole[:5]) / (whole.std() + 1e-9)).drop(columns="coherence")
    assert (gaps.abs() < 0.1).all(axis=None)
    assert len(kept) < SITE.matrix.data.nbytes / 2


def test_generated_profiles_lack_coherence_whether_fitted_or_new():
    X, y = AverageAttack(n_fakes=60, random_state=0).inject(make_ratings(random_state=0))
    old = UserFeatures(X[::2])
    assert roc_auc_score(y[::2], -old["coherence"]) > 0.75
    assert roc_auc_score(y[1::2], -UserFeatures(X[1::2], old.population)["coherence"]) > 0.75


def test_a_copy_is_the_nearest_user():
    row = SITE.lengths.argmax()
    table, length = UserFeatures(SITE[[*range(len(SITE)), row]]), SITE.lengths[row]
    assert (table["nearest"][-1], table["n_shared"][-1]) == (row, length)
    assert table["overlap"][-1] == pytest.approx(1 - 2 / length)
    assert (table["nearest"][table["length"] < 4] == -1).all()


@pytest.mark.parametrize("X", [[[0, 0], [3, 1], [0, 0]], [[4], [4]], [[1e12] * 5, [1] * 5]])
def test_degenerate_data_and_new_items_give_finite_values(X):
    X = Profiles(X, times=np.zeros(np.count_nonzero(X)))
    table = UserFeatures(X)
    assert np.isfinite(table.to_frame([*NAMES, "overlap"])).all(axis=None)
    new = Profiles([[1e9 / 3] * 7, [0] * 7], times=np.arange(7))
    assert np.isfinite(UserFeatures(new, table.population).to_frame(NAMES)).all(axis=None)


def test_refusals_name_the_cause(table):
    with pytest.raises(KeyError, match=r"'size' is not a feature.*Choose from length"):
        table["size"]
    with pytest.raises(ValueError, match="needs times"):
        UserFeatures(SITE.matrix)["lifetime"]
    with pytest.raises(ValueError, match="X has 2 items, but the population has 400"):
        UserFeatures([[1, 2]], table.population)
    with pytest.raises(ValueError, match="overlap compares whole profiles"):
        UserFeatures(SITE[:2], table.population)["overlap"]
    with pytest.raises(ValueError, match="before calling without_ratings"):
        UserFeatures(SITE[:2], UserFeatures(SITE).population.without_ratings())["bias"]


def test_the_nearest_user_found_is_nearly_always_the_closest():
    site = make_ratings(600, 800, 36_000, random_state=0)
    X, y = CloneAttack(n_fakes=100, random_state=0).inject(site)
    rated = (X.matrix.toarray() > 0) * 1.0
    overlaps = (rated[y == 1] @ rated.T - 2) / np.sqrt(np.outer(X.lengths[y == 1], X.lengths))
    overlaps[:, y == 1] *= 1 - np.eye(100)
    assert np.isclose(UserFeatures(X)["overlap"][y == 1], overlaps.max(axis=1)).mean() >= 0.95
