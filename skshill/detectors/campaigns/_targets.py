"""What a set of accounts did together, and which of it was the aim."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skshill.detectors.campaigns._ballots import Ballots, Band, Ints, Vote
from skshill.detectors.campaigns._votes import UNITY, band_weights

# The share of a campaign's accounts that must cast a vote for it to be theirs.
SHARED = 0.6
# Where no vote goes against the other raters, a target's is this share of the main one's way off.
_LEAST_DISTANCE = 0.75
# An item is a group's own if this share of the group rated it, and are this share of its raters.
_OWN = 0.25
# Smaller groups are held to the count of one of this size.
_SMALLEST_NICHE = 16


class Deed(NamedTuple):
    """A shared vote, and its item's ratings with and without the accounts."""

    vote: Vote
    is_target: bool
    n_others: int
    mean_with: float
    mean_without: float


class Deeds:
    """The ratings in some users' ``rows``, counted by item."""

    def __init__(self, rows: sparse.csr_array, ballots: Ballots) -> None:
        self._ballots, self._n_accounts = ballots, rows.shape[0]
        self._items, places = np.unique(rows.indices, return_inverse=True)
        cells = places * ballots.n_levels + np.digitize(rows.data, ballots.edges)
        tally = np.bincount(cells, minlength=len(self._items) * ballots.n_levels)
        self._tally = tally.reshape(-1, ballots.n_levels)
        self._n_raters, self._totals = self._tally.sum(axis=1), np.bincount(places, rows.data)
        n_rest = max(len(ballots.users) - rows.nnz, 1)
        self._site_mean = (ballots.totals.sum() - self._totals.sum()) / n_rest

    def rate_on_own_items(self, vote: Vote) -> float:
        """Return how often the accounts rate the other items that set them apart as in ``vote``."""
        voters, raters = self._n_voters(vote.band), self._n_raters
        size = max(self._n_accounts, _SMALLEST_NICHE)
        is_own = raters >= _OWN * np.maximum(self._ballots.counts[self._items], size)
        n_others = self._ballots.counts[self._items] - raters
        is_own &= (self._items != vote.item) & (n_others <= self._ballots.best_known)
        # Unity on one level marks a further target, but fans too keep to the top two.
        if vote.band.low == vote.band.high:
            is_own &= voters < UNITY * raters
        return voters[is_own].sum() / (raters[is_own].sum() + self._n_accounts / 2)

    def shared(self, proven: list[Vote]) -> list[Deed]:
        """Return the ``proven`` votes and those that most accounts cast, the main target first.

        Votes that go with the other raters of a popular item are cover and not targets.
        """
        ballots = self._ballots
        votes = self._shared_votes(proven)
        items = np.array([vote.item for vote in votes])
        at, counts = np.searchsorted(self._items, items), ballots.counts[items]
        n_others, mean_with = counts - self._n_raters[at], ballots.totals[items] / counts
        mean_without = (ballots.totals[items] - self._totals[at]) / np.where(
            n_others, n_others, np.nan
        )

        sign = np.array([1 if ballots.is_push(vote.band) else -1 for vote in votes])
        others = np.nan_to_num(mean_without, nan=self._site_mean)
        distance = (sign * (self._totals[at] / self._n_raters[at] - others)).round(7)
        shift = (sign * (mean_with - others)).round(7)
        # A push goes against those who rate the item below the site's mean. Cover is taken from
        # the best known items whatever others think of them, and else from well known ones.
        is_target = (sign * (self._site_mean - others)).round(7) >= 0
        is_target &= (n_others <= ballots.best_known) | (shift >= shift.max() / 2)
        order = np.lexsort([-shift, ~is_target])
        is_target |= (distance >= ballots.contrast) & (n_others <= ballots.well_known)
        if not is_target[order[0]]:
            is_target |= distance >= _LEAST_DISTANCE * distance[order[0]]
            is_target[order[0]] = True
        columns = is_target, n_others, mean_with, mean_without
        return [Deed(votes[row], *(column[row].item() for column in columns)) for row in order]

    def _shared_votes(self, proven: list[Vote]) -> list[Vote]:
        """Return one vote for each item: its widest proven one, or else the narrowest shared."""
        proven = sorted(proven, key=lambda vote: vote.band.high - vote.band.low)
        singles = [band for band in band_weights(self._ballots.n_levels) if band.low == band.high]
        least = np.maximum(SHARED * self._n_accounts, UNITY * self._n_raters)
        bands: dict[int, Band] = {}
        for band in [proven[-1].band, *singles]:
            bands.update(dict.fromkeys(self._items[self._n_voters(band) >= least].tolist(), band))
        bands.update(proven)
        return [Vote(*pair) for pair in bands.items()]

    def _n_voters(self, band: Band) -> Ints:
        return self._tally[:, band.low : band.high + 1].sum(axis=1)
