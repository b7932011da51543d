"""The null hypothesis: how often genuine raters agree on a vote."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit, logit

from skshill.detectors.campaigns._ballots import N_CLASSES, Ballots, Floats, Ints, Mask

# A user's habit starts from this many ratings like those of users with as long a profile.
_PRIOR_RATINGS = 4
_LENGTH_BANDS = (2, 3, 5)
# A band's or a class's rate starts from this many items like those of the whole site.
_PRIOR_ITEMS = 20
# An item with this many raters counts half in what items are like.
_HALF_KNOWN = 10
# Genuine groups differ in taste, so no number of other raters counts for more than this.
_MOST_CERTAINTY = 60


class Groups(NamedTuple):
    """Some raters of each of ``items``: how many, how many cast a vote, and their mean habit."""

    items: Ints
    n_raters: Ints
    n_voters: Ints
    habit: Floats


class Chance:
    """What the site's ratings say about one level.

    A rater's odds of giving it are their habit's, times a factor for the item. The factor varies
    as it does among the site's items, and the item's other raters narrow it down.

    Attributes
    ----------
    cast : ndarray of bool of shape (n_ratings,)
    habits : ndarray of shape (n_ratings,)
        How often the rater gives the level to other items.
    certainty : float
        How many raters the knowledge of other items is worth.
    """

    def __init__(self, ballots: Ballots, cast: Mask) -> None:
        self._ballots, self.cast = ballots, cast
        users, counts, lengths = ballots.users, ballots.counts, ballots.lengths
        given = np.bincount(users[cast], minlength=len(lengths))
        usual = self._usual_by_length()
        weights = 1 / (np.maximum(lengths, 1) - 1 + _PRIOR_RATINGS)
        self.habits = ((given + _PRIOR_RATINGS * usual) * weights).astype(np.float32)[users]
        self.habits[cast] = ((given - 1 + _PRIOR_RATINGS * usual) * weights)[users[cast]]

        self._n_voters = np.bincount(ballots.items[cast], minlength=len(counts))
        self._habit_sums = np.bincount(ballots.items, self.habits, len(counts))
        self._class_odds, self.certainty = self._fit_items()

    def groups(self, inside: Mask, items: Ints) -> Groups:
        """Count the ratings of each of ``items`` that are ``inside``. There must be some."""
        return Groups(items, *_count(self._ballots.starts, items, inside, self.cast, self.habits))

    def expect(self, groups: Groups) -> tuple[Floats, Floats]:
        """Return the share of each group that would cast the vote, and the certainty of that."""
        items = groups.items
        n_others = self._ballots.counts[items] - groups.n_raters
        their_habits = self._habit_sums[items] - groups.habit * groups.n_raters
        their_odds = _log_odds((their_habits + groups.habit) / (n_others + 1))
        before = expit(their_odds + self._class_odds[self._ballots.classes[items]])
        known = self.certainty + n_others
        after = (self._n_voters[items] - groups.n_voters + self.certainty * before) / known
        rate = expit(_log_odds(groups.habit) + _log_odds(after) - their_odds)
        return rate, np.minimum(known, _MOST_CERTAINTY)

    def _usual_by_length(self) -> Floats:
        """Return how often users of each user's length give the level, with an item as one."""
        ballots, n_bands = self._ballots, len(_LENGTH_BANDS) + 1
        bands = np.digitize(ballots.lengths, _LENGTH_BANDS).astype(np.int8)
        cells = ballots.items.astype(np.intp) * n_bands + bands[ballots.users]
        raters, voters = (
            np.bincount(chosen, minlength=len(ballots.counts) * n_bands).reshape(-1, n_bands)
            for chosen in (cells, cells[self.cast])
        )
        hits, trials = (
            (counts / (raters + _HALF_KNOWN)).sum(axis=0) for counts in (voters, raters)
        )
        overall = (hits.sum() + 0.5) / (trials.sum() + 1)
        return ((hits + _PRIOR_ITEMS * overall) / (trials + _PRIOR_ITEMS))[bands]

    def _fit_items(self) -> tuple[Floats, float]:
        """Return each class's log factor, and the beta's size by the method of moments."""
        known = self._ballots.counts > 1
        counts, classes = self._ballots.counts[known], self._ballots.classes[known]
        rates, habits = self._n_voters[known] / counts, self._habit_sums[known] / counts
        weights = counts / (counts + _HALF_KNOWN)
        start = _PRIOR_ITEMS * self.cast.mean()
        total = np.bincount(classes, weights, N_CLASSES) + _PRIOR_ITEMS
        seen, expected = (
            _log_odds((np.bincount(classes, weights * values, N_CLASSES) + start) / total)
            for values in (rates, habits)
        )
        expected_rates = expit(_log_odds(habits) + (seen - expected)[classes])
        variance = expected_rates * (1 - expected_rates)
        excess = ((rates - expected_rates) ** 2 * counts - variance) / (counts - 1)
        # A site with few items is taken to have items that differ widely.
        correlation = (weights**2 @ excess + 0.1) / (weights**2 @ variance + 0.4)
        return seen - expected, float(np.clip(1 / max(correlation, 1e-9) - 1, 1, _MOST_CERTAINTY))


def _log_odds(rates: Floats) -> Floats:
    return logit(np.clip(rates, 1e-6, 1 - 1e-6))


@njit(cache=True)
def _count(
    starts: Ints, items: Ints, inside: Mask, cast: Mask, habits: Floats
) -> tuple[Ints, Ints, Floats]:
    n_raters, n_voters = np.zeros(len(items), np.int64), np.zeros(len(items), np.int64)
    sums = np.zeros(len(items))
    for row, item in enumerate(items):
        for at in range(starts[item], starts[item + 1]):
            n_raters[row] += inside[at]
            n_voters[row] += inside[at] & cast[at]
            sums[row] += inside[at] * habits[at]
    return n_raters, n_voters, sums / n_raters
