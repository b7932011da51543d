"""What a set of accounts did together, and which of it was the aim."""

import numpy as np
import pandas as pd
from scipy import sparse

from skshill.detectors.campaigns._ballots import Ballots, Floats, Ints
from skshill.detectors.campaigns._votes import UNITY, level_weights

# The share of a campaign's accounts that must cast a vote for it to be theirs.
_SHARED = 0.6
# A further target's mean moves by at least this share of the main one's.
_LEAST_SHIFT = 0.2
# One that its other raters like already must also be rated this much of the main one's way off.
_LEAST_DISTANCE = 0.75
# An item is a group's own if this share of the group rated it, and are this share of its raters.
_OWN = 0.25


class Deeds:
    """The ratings of some accounts, counted by item.

    Attributes
    ----------
    items : ndarray of shape (n_rated,)
    tally : ndarray of shape (n_rated, n_levels)
    n_others, mean_with, mean_without : ndarray of shape (n_rated,)
        How many other users rated each item, and its mean with and without the accounts.
    """

    def __init__(self, rows: sparse.csr_array, ballots: Ballots) -> None:
        self._ballots, self._n_accounts = ballots, rows.shape[0]
        self.items, places = np.unique(rows.indices, return_inverse=True)
        cells = places * ballots.n_levels + np.digitize(rows.data, ballots.edges)
        tally = np.bincount(cells, minlength=len(self.items) * ballots.n_levels)
        self.tally = tally.reshape(-1, ballots.n_levels)
        self._n_raters = self.tally.sum(axis=1)

        counts, totals = ballots.counts[self.items], ballots.totals[self.items]
        self._own_totals = np.bincount(places, rows.data)
        self.n_others, self.mean_with = counts - self._n_raters, totals / counts
        self.mean_without = (totals - self._own_totals) / np.where(
            self.n_others, self.n_others, np.nan
        )

    def rate_on_own_items(self, level: int, besides: int) -> float:
        """Return how often the accounts give ``level`` to the items that set them apart.

        Items on which they are united are left out, since those may be further targets.
        """
        voters, raters = self.tally[:, level], self._n_raters
        is_own = raters >= _OWN * np.maximum(raters + self.n_others, max(self._n_accounts, 16))
        is_own &= (self.items != besides) & (voters < UNITY * raters)
        return voters[is_own].sum() / (raters[is_own].sum() + self._n_accounts / 2)

    def votes(self, proven: list[tuple[int, int]]) -> pd.DataFrame:
        """Return the ``proven`` votes and those that most accounts cast, the main target first.

        The others are cover, such as a bandwagon's best sellers, unless ``is_target``.
        """
        levels = self.tally.argmax(axis=1)
        n_voters = self.tally.max(axis=1)
        is_shared = n_voters >= np.maximum(_SHARED * self._n_accounts, UNITY * self._n_raters)
        is_shared &= np.isin(levels, list(level_weights(self._ballots.n_levels)))
        for item, level in proven:
            at = np.searchsorted(self.items, item)
            is_shared[at], levels[at] = True, level

        at = np.flatnonzero(is_shared)
        votes = pulls(
            self._ballots, self.items[at], levels[at], self._n_raters[at], self._own_totals[at]
        )
        votes = votes.assign(
            mean_with=self.mean_with[at],
            mean_without=self.mean_without[at],
            n_others=self.n_others[at],
        ).sort_values(["is_against", "shift"], ascending=False)
        main = votes.iloc[0]
        is_far = votes["is_against"] | (votes["distance"] >= _LEAST_DISTANCE * main["distance"])
        is_target = is_far & (votes["shift"] >= _LEAST_SHIFT * main["shift"])
        return votes.assign(is_target=is_target | (votes.index == votes.index[0]))


def pulls(ballots: Ballots, items: Ints, levels: Ints, sizes: Ints, sums: Floats) -> pd.DataFrame:
    """Say how groups of ``sizes`` ratings with these ``sums`` stand to their items' other raters.

    A push ``is_against`` them if they rate the item below the site's mean, and a nuke if above.
    """
    n_others = ballots.counts[items] - sizes
    # The site's mean stands in where there are no others.
    others = (ballots.totals[items] - sums + 1e-3 * ballots.mean) / (n_others + 1e-3)
    sign = np.where(2 * levels >= ballots.n_levels, 1, -1)
    distance = sign * (sums / sizes - others)
    columns = {
        "item": items,
        "level": levels,
        "is_against": sign * (ballots.mean - others).round(7) >= 0,
        "distance": distance.round(7),
        "shift": (distance * sizes / ballots.counts[items]).round(7),
    }
    return pd.DataFrame(columns)
