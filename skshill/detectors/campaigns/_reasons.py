"""The table of campaigns, and reasons that can be checked against the ratings."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshill._words import count
from skshill.detectors.campaigns._ballots import Ballots, Floats, Ints, Vote
from skshill.detectors.campaigns._blocks import Block, per_user
from skshill.detectors.campaigns._ledger import Campaign
from skshill.detectors.campaigns._targets import Deed, Deeds
from skshill.detectors.campaigns._traits import Traits
from skshill.profiles import Profiles

_COLUMNS = {
    "targets": object,
    "intent": str,
    "n_accounts": np.int64,
    "accounts": object,
    "start": "datetime64[s]",
    "end": "datetime64[s]",
    "evidence": np.float64,
    "mean_with": object,
    "mean_without": object,
    "cover": object,
    "kind": str,
    "n_ratings": object,
    "n_others": object,
}
_MOST_TARGETS_TOLD = 3
# A trait is told where the user ranks this high on it, and a copy where it is this close.
_TELLING_RANK, _TELLING_LIKENESS = 0.9, 0.6
# Accounts opened together if they did so within this share of the site's period.
_TOGETHER = 0.1
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


class Target(NamedTuple):
    """A campaign's vote on one item, the accounts that cast it, and that in words."""

    vote: Vote
    voters: Ints
    share_accused: float
    text: str


class Reasons:
    """The facts about a population that its reasons quote.

    Attributes
    ----------
    table : DataFrame
    targets : list, for each campaign, of a list of Target
    """

    def __init__(
        self, X: Profiles, ballots: Ballots, traits: Traits, campaigns: list[Campaign]
    ) -> None:
        item_means = ballots.totals / np.maximum(ballots.counts, 1)

        def means(block: Block) -> list[Floats]:
            values = ballots.counts[block.items], block.ratings, item_means[block.items]
            return [block.mean(column) for column in values]

        self._ids, self._lengths, self._twins = X.user_ids, X.lengths, traits.twins
        self._is_obscure = traits.ranks["obscure"] > _TELLING_RANK
        self._audience, self._own_mean, self._items_mean = per_user(means, X)
        self._site_audience = (ballots.counts**2).sum() / X.matrix.nnz
        self._site_mean = ballots.mean

        self.targets: list[list[Target]] = []
        #: For each campaign, where its ratings of its targets are stored.
        self.places: list[Ints] = []
        self._in_common = [_in_common(campaign.accounts, X, traits) for campaign in campaigns]
        rows = [self._add(campaign, X, ballots) for campaign in campaigns]
        self.table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    def tell(self, user: int, campaign: int) -> str:
        """Return the reason for one user, who is in that row of the table or else in -1."""
        length = self._lengths[user]
        if not length:
            return "Not flagged. It has no ratings."
        if campaign < 0:
            sentences = [
                "Not flagged",
                f"It has {count(length, 'rating')}, with a mean of {self._own_mean[user]:.2f}",
                f"Its items average {self._items_mean[user]:.2f}, and the site "
                f"{self._site_mean:.2f}",
            ]
        else:
            hit = [target.text for target in self.targets[campaign] if _holds(target.voters, user)]
            sentences = hit[:_MOST_TARGETS_TOLD]
            if more := len(hit[_MOST_TARGETS_TOLD:]):
                sentences.append(f"It joined them on {count(more, 'more item')}")
            sentences += self._in_common[campaign]
            if length == 1:
                sentences.append("It has no other rating")
        if self._twins.likeness[user] > _TELLING_LIKENESS:
            sentences.append(
                f"It shares {self._twins.n_shared[user]:,} of its {length:,} items with account "
                f"{self._ids[self._twins.users[user]]}"
            )
        if self._is_obscure[user]:
            sentences.append(
                f"Its items have {self._audience[user]:,.0f} raters on average, against "
                f"{self._site_audience:,.0f} over all ratings"
            )
        return ". ".join(sentences) + "."

    def _add(self, campaign: Campaign, X: Profiles, ballots: Ballots) -> dict[str, Any]:
        """Put a campaign's votes into words, and return its row of the table."""
        deeds = Deeds(X.matrix[campaign.accounts], ballots).shared(campaign.votes)
        aims = [deed for deed in deeds if deed.is_target]
        # An account that was accused for a vote must find it among its reasons.
        told = [deed for deed in deeds if deed.is_target or deed.vote in campaign.votes]
        self.targets.append([_describe(deed, campaign.accounts, X, ballots) for deed in told])

        cast = [_cast(deed.vote, campaign.accounts, ballots) for deed in aims]
        self.places.append(ballots._places[np.concatenate(cast)])
        seconds = [np.empty(0)]
        if X.times is not None:
            seconds = [ballots.by_item(X.times, where) for where in cast]
        dates = pd.to_datetime(np.concatenate(seconds), unit="s", errors="coerce")
        cover = [deed.vote.item for deed in deeds if not deed.is_target]
        return {
            "targets": tuple(X.item_ids[[deed.vote.item for deed in aims]].tolist()),
            "intent": "push" if ballots.is_push(aims[0].vote.band) else "nuke",
            "n_accounts": len(campaign.accounts),
            "accounts": tuple(X.user_ids[campaign.accounts].tolist()),
            "start": dates.min().floor("s"),
            "end": dates.max().ceil("s"),
            "evidence": campaign.evidence / np.log(10),
            "mean_with": tuple(deed.mean_with for deed in aims),
            "mean_without": tuple(deed.mean_without for deed in aims),
            "cover": tuple(X.item_ids[cover].tolist()),
            "kind": "profiles",
            "n_ratings": tuple(map(len, cast)),
            "n_others": tuple(int(deed.n_others) for deed in aims),
        }


def _cast(vote: Vote, accounts: Ints, ballots: Ballots) -> Ints:
    """Return where the ratings are with which ``accounts`` cast ``vote``."""
    where = ballots.of(vote.item)
    chosen = vote.band.holds(ballots.levels[where]) & np.isin(ballots.users[where], accounts)
    return where.start + np.flatnonzero(chosen)


def _describe(deed: Deed, accounts: Ints, X: Profiles, ballots: Ballots) -> Target:
    cast = _cast(deed.vote, accounts, ballots)
    text = (
        f"One of {count(len(cast), 'account')} that rated item {X.item_ids[deed.vote.item]} "
        f"{_between(ballots.ratings(cast))}"
    )
    if X.times is not None:
        text += f" {_within(np.ptp(ballots.by_item(X.times, cast)))}"
    if deed.n_others:
        verb = "averages" if deed.n_others == 1 else "average"
        text += f"; its {count(deed.n_others, 'other rater')} {verb} {deed.mean_without:.2f}"
    else:
        text += "; nobody else rated it"
    n_voters = len(ballots.raters(deed.vote)[0])
    return Target(deed.vote, ballots.users[cast], len(cast) / n_voters, text)


def _in_common(accounts: Ints, X: Profiles, traits: Traits) -> list[str]:
    """Return what is striking about a campaign's accounts as a whole."""
    sentences, whole = [], f"All {len(accounts):,} accounts of the campaign"
    if traits.first_times is not None:
        span = np.ptp(traits.first_times[accounts])
        if span < _TOGETHER * traits.period:
            sentences.append(f"{whole} began to rate {_within(span)}")
    lengths = X.lengths[accounts]
    if lengths.min() == lengths.max() > 1:
        sentences.append(f"{whole} have exactly {lengths[0]:,} ratings")
    return sentences


def _holds(in_order: Ints, value: int) -> bool:
    return bool(in_order[np.searchsorted(in_order[:-1], value)] == value)


def _between(ratings: Floats) -> str:
    low, high = ratings.min(), ratings.max()
    return f"at {low:g}" if low == high else f"between {low:g} and {high:g}"


def _within(seconds: float) -> str:
    if not seconds:
        return "with the same time stamp"
    unit, size = next((unit for unit in _UNITS if seconds >= unit[1]), _UNITS[-1])
    return f"within {count(int(np.ceil(seconds / size)), unit)}"
