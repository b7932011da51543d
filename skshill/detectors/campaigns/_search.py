"""From votes that are beyond chance to campaigns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import betabinom, binom

from skshill.detectors.campaigns._agreement import Chance
from skshill.detectors.campaigns._ballots import Ballots, Floats, Ints, Mask
from skshill.detectors.campaigns._gatherings import (
    FEWEST_ACCOUNTS,
    PATTERNS,
    find_gatherings,
    turnout,
)
from skshill.detectors.campaigns._members import Likeness, Population
from skshill.detectors.campaigns._targets import Deeds, pulls
from skshill.detectors.campaigns._traits import Traits
from skshill.detectors.campaigns._votes import level_weights, members, weigh_votes
from skshill.profiles import Profiles

# Minus the log of the chance below which voters are too alike to be ordinary users.
_LEAST_TURNOUT = 4.0
# Those who give a level to this share of their own items are fans.
_FAN_RATE = 0.4
# A vote adds to an earlier campaign if this share of its accounts are in it.
_OVERLAP = 0.15
_FEWEST_FOLLOWERS = 3


@dataclass
class Campaign:
    """Accounts, the votes as (item, level) that gave them away, and the strongest evidence."""

    accounts: Ints
    votes: list[tuple[int, int]]
    evidence: float


class Search:
    """The search of one population.

    Attributes
    ----------
    campaigns : list of Campaign
    campaign_of : ndarray of shape (n_users,)
    beliefs : ndarray of shape (n_users,)
        The probability of being one of a campaign's accounts, for those who cast its vote.
    near_misses : ndarray of shape (n_users,)
        The evidence of the strongest vote that the user cast as one of a united group.
    """

    def __init__(self, X: Profiles, ballots: Ballots, traits: Traits, significance: float) -> None:
        self._X, self._ballots, self._bar = X, ballots, -np.log(significance)
        self.campaigns: list[Campaign] = []
        self.campaign_of = np.full(len(X), -1)
        self.beliefs, self.near_misses = np.zeros(len(X)), np.zeros(len(X))
        levels = level_weights(ballots.n_levels)
        if not levels:
            return
        self._chances = {level: Chance(ballots, ballots.levels == level) for level in levels}
        self._kinds = list(find_gatherings(ballots, traits))
        self._population = Population(traits.ranks, X.lengths)
        self._followed: set[int] = set()
        self.votes = votes = weigh_votes(ballots, self._kinds, self._chances)
        self.log = []
        for _, tests in self._by_vote(votes[votes["evidence"] > min(self._bar, 0)]):
            any(self._settle(test) for test in tests.itertuples())

    def _by_vote(self, tests: pd.DataFrame) -> Any:
        """Group the tests by vote. Aims come before cover, which several campaigns may share."""
        ballots, items, levels = self._ballots, tests["item"].to_numpy(), tests["level"].to_numpy()
        sizes = tests["n_voters"].to_numpy()
        pull = pulls(ballots, items, levels, sizes, sizes * ballots.level_values[levels])
        tests = tests.assign(**{name: pull[name].to_numpy() for name in ("is_against", "shift")})
        tests = tests.sort_values(["evidence", "strength"], ascending=False, kind="stable")
        vote = tests.groupby(["item", "level"])
        order = vote[["is_against", "shift"]].transform("first")
        order = order.assign(is_proven=vote["evidence"].transform("first") > self._bar)
        order = order.sort_values(
            ["is_proven", "is_against", "shift"], ascending=False, kind="stable"
        )
        return tests.loc[order.index].groupby(["item", "level"], sort=False)

    def _settle(self, test: Any) -> bool:
        """Accuse those behind a vote, or return False if this test of it has an excuse."""
        ballots, found, where = self._ballots, self._kinds[test.kind], self._ballots.of(test.item)
        cast = ballots.levels[where] == test.level
        voters, seeds = (
            ballots.users[where][cast],
            members(ballots, found, test.breadth, where)[cast],
        )
        owners = self.campaign_of[voters[seeds]]
        if (owners >= 0).mean() > 0.5 and not test.is_against:
            return True
        why = (
            "ordinary"
            if self._are_ordinary(test, voters, cast)
            else "fans"
            if self._are_fans(test, voters[seeds])
            else ""
        )
        self.log.append(
            (test.item, test.level, found.kind, test.n_voters, test.n_raters, test.evidence, why)
        )
        if why:
            return False
        if test.evidence <= self._bar:
            self.near_misses[voters[seeds]] = self.near_misses[voters[seeds]].clip(test.evidence)
            return True

        vote = test.item, test.level
        likeness, voters, log_odds = self._separate(vote, voters[seeds])
        if (log_odds > 0).sum() < FEWEST_ACCOUNTS:
            return False
        # Cover may give accounts away, but only their target is rated by them all.
        main = Deeds(self._X.matrix[voters[log_odds > 0]], ballots).votes([vote]).iloc[0]
        if not test.is_against and main["item"] != test.item:
            vote = main["item"], main["level"]
            likeness, voters, log_odds = self._separate(vote, voters[log_odds > 0])
        self._accuse(vote, voters, log_odds, test.evidence)
        if found.kind in PATTERNS and vote[1] not in self._followed:
            self._followed.add(vote[1])
            self._follow(likeness, vote[1])
        return True

    def _are_ordinary(self, test: Any, voters: Ints, cast: Mask) -> bool:
        """Say if the voters are no more of the gathering's kind than other users are."""
        ballots, found, item = self._ballots, self._kinds[test.kind], test.item
        if found.kind in ("burst", "short"):
            return False
        found = found.widened() if test.breadth == "wide" else found
        inside = found.inside(ballots, ballots.of(item))
        gathered = voters[inside[cast]]
        # Long fakes hold so many ratings that they make their own kind look common.
        mass = found.mass[:, found.high[item] + 1].sum() - found.mass[:, found.low[item]].sum()
        own = ballots.lengths[gathered].sum() / (
            mass / found.mass[:, -1].sum() * len(ballots.users)
        )
        share = found.usual_share(ballots, item, inside.sum())
        share = max(share * (1 - own) / (1 - share * own), 1e-6)
        if len(gathered) <= share * len(voters):
            return True
        return turnout(len(gathered), len(voters), share) < _LEAST_TURNOUT

    def _are_fans(self, test: Any, voters: Ints) -> bool:
        """Say if the vote is to be expected of a niche, by how it rates its other items."""
        rate = Deeds(self._X.matrix[voters], self._ballots).rate_on_own_items(test.level, test.item)
        if rate < max(_FAN_RATE, test.rate):
            return False
        shapes = rate * test.certainty, (1 - rate) * test.certainty
        chance = betabinom.pmf(np.arange(test.n_voters, test.n_raters + 1), test.n_raters, *shapes)
        return bool(chance.sum() > np.exp(test.weight - max(self._bar, 0)))

    def _separate(self, vote: tuple[int, int], seeds: Ints) -> tuple[Likeness, Ints, Floats]:
        """Return what the vote's fakes look like, its voters, and their log odds of being fake."""
        voters, others = self._ballots.raters(*vote)
        genuine = self._population.genuine(voters, others)
        bins = self._population.bins[:, voters]
        likeness, log_odds = Likeness.fit(bins, np.isin(voters, seeds), genuine)
        return likeness, voters, log_odds

    def _accuse(
        self, vote: tuple[int, int], voters: Ints, log_odds: Floats, evidence: float
    ) -> None:
        """Start a campaign, or add the vote to one whose accounts cast it."""
        accused = voters[log_odds > 0]
        owners, new = self.campaign_of[accused], accused[self.campaign_of[accused] < 0]
        overlaps = np.bincount(owners[owners >= 0], minlength=1)
        if overlaps.max() >= max(_OVERLAP * len(accused), 2):
            number = int(overlaps.argmax())
        elif len(new) >= _FEWEST_FOLLOWERS:
            number = len(self.campaigns)
            self.campaigns.append(Campaign(new[:0], [], evidence))
        else:
            return
        campaign = self.campaigns[number]
        campaign.accounts = np.union1d(campaign.accounts, new)
        campaign.votes.append(vote)
        campaign.evidence = max(campaign.evidence, evidence)
        self.campaign_of[new] = number
        self.beliefs[voters] = np.maximum(self.beliefs[voters], expit(log_odds))

    def _follow(self, likeness: Likeness, level: int) -> None:
        """Find smaller campaigns among the accounts that look like those of a proven one.

        They come from one generator, so a plain binomial test will do, at a false discovery rate.
        """
        ballots, chance = self._ballots, self._chances[level]
        log_ratios = likeness.log_ratio(self._population.bins)
        is_alike = (log_ratios > 0) & (self.campaign_of < 0)
        inside = is_alike[ballots.users]
        n_raters = np.bincount(ballots.items[inside], minlength=len(ballots.counts))
        groups = chance.groups(inside, np.flatnonzero(n_raters >= _FEWEST_FOLLOWERS))
        p_values = binom.sf(groups.n_voters - 1, groups.n_raters, chance.expect(groups)[0])
        order = np.argsort(p_values)
        adjusted = p_values[order] * len(order) / np.arange(1, len(order) + 1)
        adjusted = np.minimum.accumulate(adjusted[::-1])[::-1]
        for row, evidence in zip(order, -np.log(adjusted + 1e-300), strict=True):
            if evidence <= self._bar:
                break
            vote = groups.items[row], level
            voters, _ = ballots.raters(*vote)
            voters = voters[is_alike[voters]]
            if len(voters) >= max(_FEWEST_FOLLOWERS, groups.n_raters[row] / 4):
                self._accuse(vote, voters, log_ratios[voters], evidence)
