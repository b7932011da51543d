"""Rings of new and of existing accounts."""

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB

from skshill import PlantedAttackClassifier, ProfileLengthDetector, Profiles
from skshill.attacks import AverageAttack, MixedAttack, RingAttack
from skshill.evaluation import planted_attack_scorer, sweep

DAY = 86_400


@pytest.fixture(params=["new", "existing"])
def ring(request):
    return RingAttack(n_fakes=100, accounts=request.param, random_state=0)


def added(attacked, X):
    """Return the ratings that ``X`` lacks, after checking that all of its own are unchanged."""
    both = attacked.to_frame().merge(X.to_frame(), how="outer", indicator=True)
    assert not (both["_merge"] == "right_only").any()
    return both[both["_merge"] == "left_only"]


def cells(frame):
    return set(zip(frame["user"], frame["item"], strict=True))


@pytest.mark.parametrize(("intent", "rating"), [("push", 5), ("nuke", 1)])
def test_each_account_rates_some_of_the_pool(ring, intent, rating, clean):
    attacked, y = ring.set_params(intent=intent).inject(clean)
    planted = added(attacked, clean)
    on_targets = planted[planted["item"].isin(ring.targets_)]
    assert len(attacked) == 600 + 100 * (ring.accounts == "new")
    assert not attacked.injected.any()
    assert set(planted["user"]) == set(attacked.user_ids[y == 1])
    assert y.sum() == 100
    assert len(ring.targets_) == 30
    assert cells(on_targets) == cells(ring.ratings_)
    assert (on_targets["rating"] == rating).all()
    per_account = on_targets.groupby("user").size()
    assert per_account.mean() == pytest.approx(10, abs=0.7)
    assert per_account.std() > 1


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_camouflage_has_its_share(ring, share, clean):
    planted = added(
        ring.set_params(camouflage=share, targets_per_account=4).inject(clean)[0], clean
    )
    assert 1 - len(ring.ratings_) / len(planted) == pytest.approx(share, abs=0.03)


def test_camouflage_is_popular_items_rated_like_their_raters(ring, clean):
    planted = added(ring.set_params(n_fillers=20).inject(clean)[0], clean)
    items = clean.to_frame().groupby("item")["rating"].agg(["size", "mean"])
    fillers = planted[~planted["item"].isin(ring.targets_)].join(items, on="item")
    assert (fillers.groupby("user").size() == 20).all()
    assert fillers["size"].mean() > 1.3 * items["size"].mean()
    assert np.polyfit(fillers["mean"], fillers["rating"], 1)[0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("params", "ring_days", "target_days"),
    [
        ({}, 365, 28),
        ({"n_days": 10}, 10, 10),
        ({"n_days": 1e300, "burst_size": 0.1}, 1000, 100),
        ({"timing": "spread", "n_days": 700}, 700, 700),
    ],
)
def test_the_ring_and_each_target_fill_their_windows(ring, params, ring_days, target_days, clean):
    planted = added(ring.set_params(**params).inject(clean)[0], clean)
    spans = planted[planted["item"].isin(ring.targets_)].groupby("item")["time"].agg(np.ptp) / DAY
    assert 0.8 * ring_days < np.ptp(planted["time"]) / DAY <= ring_days
    assert 0.8 * target_days < spans.median() <= spans.max() <= target_days
    assert planted["time"].between(clean.times.min(), clean.times.max()).all()


def test_hours_of_the_day_are_the_real_ones(ring, clean):
    X = Profiles(clean.matrix, times=clean.times // DAY * DAY + 9 * 3600 + clean.times % DAY // 3)
    assert set(added(ring.inject(X)[0], X)["time"] % DAY // 3600) == set(range(9, 17))


def test_items_are_not_rated_long_before_their_release(ring, clean):
    frame, half_time = clean.to_frame(), np.median(clean.times)
    late = frame["item"].value_counts().index[:20]
    X = Profiles.from_frame(frame[~frame["item"].isin(late) | (frame["time"] > half_time)])
    planted = added(ring.set_params(targets=late[:10], n_days=1000).inject(X)[0], X)
    assert planted["time"].min() < half_time - 300 * DAY
    assert planted[planted["item"].isin(late)]["time"].min() > half_time - 60 * DAY


def test_existing_accounts_joined_before_the_ring(clean):
    ring = RingAttack(n_fakes=20, accounts="existing", n_days=30, random_state=0)
    attacked, y = ring.inject(clean)
    joined = clean[y == 1].to_frame().groupby("user")["time"].min()
    assert joined.max() <= added(attacked, clean)["time"].min()


def test_fakes_for_training_are_new_marked_rows(ring, clean):
    planted = ring.fit_transform(clean)
    assert planted.injected.tolist() == [False] * 600 + [True] * 100
    assert planted[:600].to_frame().equals(clean.to_frame())
    assert len(set(planted.user_ids)) == 700
    assert cells(ring.ratings_) < cells(planted[600:].to_frame())
    assert ring.transform(clean) is clean
    real, fakes = clean.to_frame(), planted[600:].to_frame()
    shared = fakes.merge(real, on=["item", "rating", "time"]).groupby(["user_x", "user_y"]).size()
    is_whole = shared == clean.lengths[shared.index.get_level_values("user_y")]
    assert is_whole.sum() == 100 * (ring.accounts == "existing")


@pytest.mark.parametrize("n_labels", [600, 605])
def test_existing_accounts_lose_their_given_labels_and_others_keep_them(n_labels, clean):
    X = AverageAttack(n_fakes=5, random_state=0).fit_transform(clean)[::-1]
    given = np.where(np.arange(605) % 2, -1, 0)
    ring = RingAttack(n_fakes=50, accounts="existing", random_state=0)
    attacked, y = ring.inject(X, given[-n_labels:])
    in_ring = np.isin(attacked.user_ids, ring.ratings_["user"])
    assert (in_ring & ~X.injected).sum() == 50
    assert y.tolist() == np.where(in_ring | X.injected, 1, given).tolist()


def test_mixed_rings_share_no_account(clean):
    hijacked = RingAttack(n_fakes=250, accounts="existing")
    mix = MixedAttack([hijacked, AverageAttack(n_fakes=7), RingAttack(n_fakes=9), hijacked])
    attacked, y = mix.set_params(random_state=0).inject(clean)
    assert (len(attacked), y.sum()) == (616, 516)
    first, _, new, last = mix.attacks_
    assert set(new.ratings_["user"]) == set(attacked.user_ids[-9:])
    assert not set(first.ratings_["user"]) & set(last.ratings_["user"])
    assert cells(first.ratings_) | cells(last.ratings_) < cells(added(attacked, clean))
    with pytest.raises(ValueError, match="needs 250 existing accounts, but only 100"):
        MixedAttack([hijacked] * 3).inject(clean)


def test_a_small_catalogue_is_filled_without_overwriting_a_rating_of_zero(ring):
    X = Profiles([[0, 1, np.nan, np.nan], [0, np.nan, 1, np.nan], [0, 1, 1, 1]], times=range(8))
    attacked, y = ring.set_params(n_fakes=2, targets=[0, 3], camouflage=0.9).inject(X)
    assert (attacked.lengths[y == 1] == 4).all()
    assert len(added(attacked, X)) == (8 if ring.accounts == "new" else 4)


def test_a_sweep_measures_rings_and_their_harm(ring, clean):
    detectors = [BernoulliNB(), ProfileLengthDetector()]
    sizes = {"attack_sizes": [0.1], "filler_sizes": [0.02, None], "seeds": 1}
    results = sweep(detectors, clean, attacks=[ring], **sizes, harm=True, verbose=0)
    planted = results[results["attack"] == "ring"]
    assert len(planted) == 4
    assert planted["recall"].notna().all()
    assert (planted["prediction_shift"] > 0.1).all()


def test_the_planted_scorer_scores_the_ring_and_not_the_genuine_users(ring, clean):
    ring.set_params(targets=list(range(0, 400, 13)), targets_per_account=25)
    detector = PlantedAttackClassifier(BernoulliNB(), ring).fit(clean[:400])
    score = planted_attack_scorer(ring)(detector, clean[400:])
    assert score == planted_attack_scorer(ring, "f1")(detector, clean[400:])


@pytest.mark.parametrize(
    "params", [{"camouflage": 1}, {"accounts": "old"}, {"targets_per_account": 0.5}, {"n_days": 0}]
)
def test_bad_parameters_are_named(params, clean):
    with pytest.raises(ValueError, match=f"'{next(iter(params))}' parameter"):
        RingAttack(**params).inject(clean)
