"""Every figure that CampaignDetector reports is worked out again from the ratings."""

import re

import numpy as np
import pandas as pd
import pytest

from skshill import Profiles
from skshill.attacks import AverageAttack, RingAttack
from skshill.datasets import make_ratings
from skshill.detectors.campaigns import CampaignDetector

SECONDS = {"day": 86_400, "hour": 3600, "minute": 60}
N = r"(-?[\d,.]*\d)"


def number(text):
    return float(text.replace(",", ""))


def is_within(times, count, unit):
    return number(count) == np.ceil(np.ptp(times) / SECONDS[unit])


def check(sentence, user, accounts, targets, ratings):
    """Check one sentence of a reason, and return which sort it is."""
    own, theirs = ratings[ratings["user"] == user], ratings[ratings["user"].isin(accounts)]
    by_item = ratings.groupby("item")["rating"]
    if found := re.fullmatch(
        rf"One of {N} accounts that rated item (\d+) at {N} within {N} (\w+?)s?; "
        rf"its {N} other raters? averages? {N}",
        sentence,
    ):
        count, item, rating, span, unit, n_others, mean = found.groups()
        votes = theirs[(theirs["item"] == int(item)) & (theirs["rating"] == number(rating))]
        others = ratings[ratings["item"] == int(item)].drop(votes.index)
        assert user in votes["user"].array
        assert (len(votes), len(others)) == (number(count), number(n_others))
        assert is_within(votes["time"], span, unit)
        assert others["rating"].mean() == pytest.approx(number(mean), abs=0.0051)
        return "vote"
    if found := re.fullmatch(rf"It joined them on {N} more items?", sentence):
        return f"{found[1]} more"
    if found := re.fullmatch(rf"All {N} accounts .* began to rate within {N} (\w+?)s?", sentence):
        assert number(found[1]) == len(accounts)
        assert is_within(theirs.groupby("user")["time"].min(), found[2], found[3])
        return "arrival"
    if found := re.fullmatch(rf"All {N} accounts .* have exactly {N} ratings", sentence):
        assert theirs.groupby("user").size().tolist() == [number(found[2])] * int(found[1])
        return "length"
    if found := re.fullmatch(rf"It shares {N} of its {N} items with account (\d+)", sentence):
        shared = own["item"].isin(ratings["item"][ratings["user"] == int(found[3])])
        assert (shared.sum(), len(own)) == (number(found[1]), number(found[2]))
        assert int(found[3]) != user
        return "copy"
    if found := re.fullmatch(rf"Its items have {N} raters on average, against {N} .*", sentence):
        counts = by_item.transform("size")
        figures = [number(text) for text in found.groups()]
        assert [counts[own.index].mean(), counts.mean()] == pytest.approx(figures, abs=0.51)
        return "obscure"
    if found := re.fullmatch(rf"It has {N} ratings?, with a mean of {N}", sentence):
        figures = [number(text) for text in found.groups()]
        assert [len(own), own["rating"].mean()] == pytest.approx(figures, abs=0.0051)
        return "own"
    if found := re.fullmatch(rf"Its items average {N}, and the site {N}", sentence):
        means = [by_item.transform("mean")[own.index].mean(), ratings["rating"].mean()]
        assert means == pytest.approx([number(text) for text in found.groups()], abs=0.0051)
        return "items"
    if found := re.fullmatch(
        rf"The ring's {N} accounts gave {N} of the {N} ratings of its {N} items, at {N}", sentence
    ):
        n_accounts, n_given, n_all, n_items, rating = map(number, found.groups())
        pool = ratings[ratings["item"].isin(targets)]
        given = pool[pool["user"].isin(accounts) & (pool["rating"] == rating)]
        figures = len(accounts), len(given), len(pool), len(targets)
        assert figures == (n_accounts, n_given, n_all, n_items)
        return "ring"
    if sentence == "It has no other rating":
        assert len(own) == 1
        return "single"
    assert (sentence, accounts) == ("Not flagged", ())
    return "free"


def check_all(X, detector, rows):
    ratings, sorts = X.to_frame(), set()
    for row, (user, reason) in zip(rows, detector.explain(X.user_ids[rows]).items(), strict=True):
        number = detector.campaign_of_[row]
        accounts, targets = (
            detector.campaigns_[name][number] if number >= 0 else ()
            for name in ("accounts", "targets")
        )
        sentences = reason.removesuffix(".").split(". ")
        assert sentences[0].startswith("One of" if accounts else "Not flagged")
        sorts |= {check(sentence, user, accounts, targets, ratings) for sentence in sentences}
    return sorts


def test_reasons_are_true(three):
    X, _, detector = three
    sorts = check_all(X, detector, np.arange(len(X) - 110, len(X), 3))
    assert sorts == {"vote", "arrival", "length", "copy", "obscure", "own", "items", "free"}


@pytest.mark.parametrize(("n_targets", "sort"), [(1, "single"), (5, "2 more")])
def test_reasons_of_short_profiles_are_true(n_targets, sort):
    attack = AverageAttack(n_fakes=80, n_targets=n_targets, n_fillers=0, random_state=0)
    X, _ = attack.inject(make_ratings(3000, 100, 4000, random_state=0))
    assert sort in check_all(X, CampaignDetector().fit(X), [len(X) - 1])


@pytest.mark.parametrize("accounts", ["new", "existing"])
def test_a_rings_reasons_and_counts_are_true(clean, accounts):
    X, y = RingAttack(n_fakes=40, accounts=accounts, random_state=0).inject(clean)
    detector = CampaignDetector().fit(X)
    assert {"vote", "ring"} <= check_all(X, detector, np.flatnonzero(y & detector.labels_)[::4])

    (ring,) = detector.campaigns_.itertuples()
    flagged, targets = detector.ratings_, list(ring.targets)
    assert len(flagged.merge(X.to_frame(), on=["user", "item", "rating"])) == len(flagged)
    assert ring.n_ratings == tuple(flagged["item"].value_counts()[targets])
    assert max(ring.n_ratings) < ring.n_accounts
    items = detector.items_.loc[targets]
    assert ring.n_others == tuple(items["n_ratings"] - items["n_flagged"])
    assert ring.mean_without == pytest.approx(items["mean_without"].tolist(), nan_ok=True)


def test_the_table_is_true(three):
    X, _, detector = three
    ratings = X.to_frame()
    for campaign in detector.campaigns_.itertuples():
        assert campaign.accounts == tuple(X.user_ids[detector.campaign_of_ == campaign.Index])
        assert campaign.n_accounts == len(campaign.accounts)
        is_theirs, targets = ratings["user"].isin(campaign.accounts), list(campaign.targets)
        for means, part in (
            (campaign.mean_with, ratings),
            (campaign.mean_without, ratings[~is_theirs]),
        ):
            assert means == pytest.approx(part.groupby("item")["rating"].mean()[targets].tolist())
        times = pd.to_datetime(ratings["time"][is_theirs & ratings["item"].isin(targets)], unit="s")
        assert (campaign.start, campaign.end) == (times.min(), times.max())
        assert campaign.evidence > 2


def test_an_empty_table_has_the_same_columns(clean, three):
    detector = CampaignDetector().fit(clean)
    assert detector.campaigns_.empty
    assert detector.explain().empty
    assert detector.campaigns_.dtypes.equals(three[2].campaigns_.dtypes)


def test_without_times_there_is_no_window(three):
    detector = CampaignDetector().fit(three[0].matrix)
    assert detector.campaigns_[["start", "end"]].isna().to_numpy().all()
    assert detector.labels_.any()
    assert not detector.explain().str.contains("within").any()


def test_scores_are_their_parts_and_put_the_flagged_first(three):
    X, _, detector = three
    flagged = detector.labels_ == 1
    np.testing.assert_allclose(detector.evidence_.sum(axis=1), detector.scores_)
    assert detector.evidence_.index.tolist() == X.user_ids.tolist()
    assert detector.scores_[flagged].min() > detector.scores_[~flagged].max()
    told = detector.evidence_.sum(axis=1)[detector.explain().index]
    assert len(told) == flagged.sum()
    assert told.round(9).is_monotonic_decreasing


def test_explain_takes_one_id_and_names_an_unknown_one(three):
    assert three[2].explain(7).index.tolist() == [7]
    with pytest.raises(ValueError, match="'nobody', who was not seen in fit"):
        three[2].explain([7, "nobody"])


def test_new_users_are_measured_as_if_they_were_in_the_fit(three):
    X, _, whole = three
    rows = np.array([3, 40, 77, len(X) - 90, len(X) - 40])
    part = CampaignDetector().fit(X[np.setdiff1d(np.arange(len(X)), rows)])
    new, signs = part.evidence_of(X[rows]), ["throwaway", "sway", "company"]
    np.testing.assert_allclose(new[signs], whole.evidence_.iloc[rows][signs], atol=0.03)
    assert (new["target_vote"] > 0.5).tolist() == [False, False, False, True, True]
    pd.testing.assert_frame_equal(part.evidence_of(X[rows[:1]]), new[:1])


def test_new_users_may_rate_new_items(three):
    ratings = pd.DataFrame({"user": ["a", "a"], "item": [0, 99_999], "rating": 5, "time": 0})
    evidence = three[2].evidence_of(Profiles.from_frame(ratings))
    assert np.isfinite(evidence.loc["a"]).all()
