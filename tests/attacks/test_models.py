"""Each model's statistics, against its definition."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics.pairwise import cosine_similarity

from skshill import Profiles
from skshill.attacks import (
    AverageAttack,
    AverageOverPopularAttack,
    BandwagonAttack,
    BaseAttack,
    CloneAttack,
    LoveHateAttack,
    PowerItemAttack,
    PowerUserAttack,
    RandomAttack,
    ReverseBandwagonAttack,
    SegmentAttack,
)

MANY = {"n_fakes": 2000, "n_fillers": 30}


@pytest.fixture(scope="module")
def items(clean):
    return clean.to_frame().groupby("item").rating.agg(["size", "mean", "std"])


def fillers(attack, fakes):
    frame = fakes.to_frame()
    return frame[~frame.item.isin([*attack.targets_, *attack.selected_])]


def star_chances(mean, std):
    """The chances of 1 to 5 stars under a normal distribution that is rounded and clipped."""
    edges = np.array([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf])
    mean, std = np.reshape(mean, (-1, 1)), np.reshape(std, (-1, 1))
    return np.diff(stats.norm.cdf(edges, mean, std + 1e-9))


def follows(ratings, mean, std):
    expected = np.broadcast_to(star_chances(mean, std), (len(ratings), 5)).sum(axis=0)
    observed = np.bincount(np.asarray(ratings, int), minlength=6)[1:]
    return stats.chisquare(observed, expected).pvalue > 1e-3


def follows_item_means(frame, items):
    """Good and bad items are tested apart, since together they resemble the global normal."""
    frame = frame.join(items[items["size"] > 1], on="item", how="inner")
    halves = frame.groupby(frame["mean"] > frame["mean"].median())
    return all(follows(half.rating, half["mean"], half["std"]) for _, half in halves)


def top(scores, count, without):
    return set(scores.drop(without).sort_values(ascending=False, kind="stable").index[:count])


@pytest.mark.parametrize("model", [RandomAttack, BandwagonAttack, ReverseBandwagonAttack])
def test_random_fillers_follow_the_global_normal(model, clean, items, fakes_of):
    attack = model(**MANY)
    frame = fillers(attack, fakes_of(attack))
    assert follows(frame.rating, clean.matrix.data.mean(), clean.matrix.data.std())
    assert not follows_item_means(frame, items)


@pytest.mark.parametrize(
    "model", [AverageAttack, AverageOverPopularAttack, PowerUserAttack, PowerItemAttack]
)
def test_average_fillers_follow_each_items_normal(model, items, fakes_of):
    attack = model(**MANY)
    assert follows_item_means(fillers(attack, fakes_of(attack)), items)


@pytest.mark.parametrize(
    "model",
    [RandomAttack, AverageAttack, BandwagonAttack, SegmentAttack, LoveHateAttack, PowerItemAttack],
)
def test_fillers_are_uniform_over_the_rated_items(model, clean, items, fakes_of):
    attack = model(**MANY)
    counts = fillers(attack, fakes_of(attack, Profiles(clean.matrix))).item.value_counts()
    assert set(counts.index) == set(items.index) - {*attack.targets_, *attack.selected_}
    assert stats.chisquare(counts).pvalue > 1e-3


def test_average_over_popular_keeps_to_the_popular_items(items, fakes_of):
    attack = AverageOverPopularAttack(popular_size=0.1, **MANY)
    used = set(fillers(attack, fakes_of(attack)).item)
    assert used == top(items["size"], 40, []) - set(attack.targets_)


def test_average_over_popular_spills_over_only_for_long_profiles(items, fakes_of):
    attack = AverageOverPopularAttack(popular_size=0.1, n_fakes=200)
    frame = fillers(attack, fakes_of(attack))
    popular = top(items["size"], 40, []) - set(attack.targets_)
    by_user = frame.item.isin(popular).groupby(frame.user).agg(["size", "sum"])
    assert by_user["size"].max() > 100
    assert (by_user["sum"] == np.minimum(by_user["size"], len(popular))).all()


def test_average_over_popular_refuses_more_fillers_than_popular_items(clean):
    with pytest.raises(ValueError, match=r"do not fit in the 80 items that popular_size=0\.2"):
        AverageOverPopularAttack(filler_size=0.3).inject(clean)


def test_bandwagon_tops_the_most_rated_items_but_the_target(items, fakes_of):
    most_rated = items["size"].idxmax()
    attack = BandwagonAttack(targets=most_rated, intent="nuke", n_selected=7)
    fakes = fakes_of(attack.set_params(n_fillers=5))
    assert set(attack.selected_) == top(items["size"], 7, most_rated)
    assert (fakes.matrix[:, attack.selected_].toarray() == 5).all()


def test_reverse_bandwagon_bottoms_widely_disliked_items(clean, items, fakes_of):
    attack = ReverseBandwagonAttack(intent="nuke", n_fillers=5)
    fakes = fakes_of(attack)
    selected = items.loc[attack.selected_]
    assert len(selected) == 5
    assert (selected["size"] > items["size"].quantile(0.75)).all()
    assert (selected["mean"] < clean.matrix.data.mean() - 0.3).all()
    assert (fakes.matrix[:, attack.selected_].toarray() == 1).all()


def test_segment_tops_what_the_audience_likes(clean, items, fakes_of):
    target = items["size"].sort_values().index[-50]
    attack = SegmentAttack(targets=target, n_fillers=10)
    fakes = fakes_of(attack)
    likes = clean.matrix.toarray() >= clean.matrix.data.mean()
    similarity = cosine_similarity(likes.T[[target]], likes.T)[0]
    assert set(attack.selected_) == set(np.argsort(-similarity)[1:6])
    assert (fakes.matrix[:, attack.selected_].toarray() == 5).all()
    assert (fillers(attack, fakes).rating == 1).all()


def test_segment_follows_each_training_fakes_own_target():
    # Two genres with no user in common. Items 0 and 3 are the eligible targets.
    X = np.kron(np.eye(2), [[5, 5, 5], [1, 5, 5], [1, 5, 5]])
    planted = SegmentAttack(n_fakes=20, n_selected=2, n_fillers=0, random_state=0).fit_transform(X)
    profiles = {tuple(row) for row in planted[planted.injected].matrix.toarray()}
    assert profiles == {(5, 5, 5, 0, 0, 0), (0, 0, 0, 5, 5, 5)}


@pytest.mark.parametrize(("intent", "opposite"), [("push", 1), ("nuke", 5)])
def test_love_hate_opposes_the_target(intent, opposite, fakes_of):
    attack = LoveHateAttack(intent=intent)
    assert set(fillers(attack, fakes_of(attack)).rating) == {opposite}


def test_power_items_are_the_most_similar_to_all_others(clean, items, fakes_of):
    attack = PowerItemAttack(n_fakes=500, n_fillers=0)
    frame = fakes_of(attack).to_frame()
    influence = cosine_similarity(clean.matrix.toarray().T > 0).sum(axis=1)
    influence[attack.targets_] = 0
    assert set(attack.selected_) == set(np.argsort(-influence)[:10])
    assert follows_item_means(frame[frame.item.isin(attack.selected_)], items)


@pytest.mark.parametrize("n_fillers", [None, 15])
def test_power_user_fakes_rate_an_influential_users_items(n_fillers, clean, fakes_of):
    attack = PowerUserAttack(n_power_users=3, n_fillers=n_fillers)
    fakes = fakes_of(attack)
    rated = clean.matrix.toarray() > 0
    powerful = np.argsort(-cosine_similarity(rated).sum(axis=1))[:3]
    shared = np.delete(fakes.matrix.toarray() > 0, attack.targets_, 1).astype(int) @ np.delete(
        rated[powerful], attack.targets_, 1
    ).T.astype(int)
    assert (shared.max(axis=1) == fakes.lengths - 1).all()
    assert set(fakes.lengths) == ({16} if n_fillers else set(clean.lengths[powerful]))


@pytest.mark.parametrize("swap_size", [0, 0.3])
def test_clones_keep_the_unswapped_ratings_of_a_real_user(swap_size, clean, fakes_of):
    fakes = fakes_of(CloneAttack(swap_size=swap_size, n_fakes=100))
    real = clean.matrix.toarray()
    agreeing = [((real == row) & (row > 0)).sum(axis=1).max() for row in fakes.matrix.toarray()]
    # A swapped item may agree by chance.
    assert 1 - swap_size - 0.02 < sum(agreeing) / (fakes.lengths - 1).sum() < 1.02 - swap_size / 1.5


@pytest.mark.parametrize(("intent", "ratings"), [("push", (5, 4)), ("nuke", (1, 2))])
@pytest.mark.parametrize("shift", [False, True])
def test_every_fake_hits_every_target(model, intent, ratings, shift, clean, items, fakes_of):
    attack = model(intent=intent, n_targets=3, target_shift=shift, noise=1, user_shift=1)
    fakes = fakes_of(attack)
    assert len(attack.targets_) == 3
    assert (fakes.matrix[:, attack.targets_].toarray() == ratings[shift]).all()
    below_the_mean = items.loc[attack.targets_, "mean"] < clean.matrix.data.mean()
    assert (below_the_mean == (intent == "push")).all()


class MiddlingAttack(BaseAttack):
    level: float = 0.0

    def _rate_fillers(self, site, items, rng):
        return np.full(len(items), self.level)


@pytest.mark.parametrize(("noise", "user_shift"), [(0, 0), (0.5, 0), (0, 0.3), (0.5, 0.3)])
def test_noise_is_per_rating_and_user_shift_per_profile(noise, user_shift, fakes_of):
    X = np.random.default_rng(0).normal(10, 2, (200, 120))
    attack = MiddlingAttack(level=10, noise=noise, user_shift=user_shift, n_fakes=1000)
    by_user = fillers(attack, fakes_of(attack, X)).groupby("user").rating
    assert by_user.std().mean() == pytest.approx(2 * noise, rel=0.05, abs=1e-9)
    between = 2 * np.sqrt(user_shift**2 + noise**2 / 119)
    assert by_user.mean().std() == pytest.approx(between, rel=0.1, abs=1e-9)
    assert by_user.mean().mean() == pytest.approx(10, abs=0.1)
