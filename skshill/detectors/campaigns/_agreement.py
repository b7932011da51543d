"""The null hypothesis: how often genuine raters agree on a vote."""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import expit, logit

from skshill.detectors.campaigns._ballots import N_CLASSES, Ballots, Band, Floats, Ints, Mask

# A user's habit starts from this many ratings like those of users with as long a profile.
_PRIOR_RATINGS = 4
_LENGTH_EDGES = (2, 3, 5)
# The rate of a length or of a class starts from this many items like those of the whole site.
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

    def where(self, kept: Mask) -> "Groups":
        """Return the groups that are ``kept``."""
        return Groups(self.items[kept], self.n_raters[kept], self.n_voters[kept], self.habit[kept])


class Chance:
    """What the site's ratings say about one band of ratings.

    A rater's odds of giving it are their habit's, times a factor for the item. The factor varies
    as it does among the site's items, and the item's other raters narrow it down.

    Attributes
    ----------
    cast : ndarray of bool of shape (n_ratings,)
    habits : ndarray of shape (n_ratings,)
        How often the rater rates other items in the band.
    certainty : float
        How many raters the knowledge of other items is worth.
    """

    def __init__(self, ballots: Ballots, band: Band) -> None:
        cast = band.holds(ballots.levels)
        self._ballots, self.cast = ballots, cast
        users, counts, lengths = ballots.users, ballots.counts, ballots.lengths
        given = np.bincount(users[cast], minlength=len(lengths))
        sizes = np.digitize(lengths, _LENGTH_EDGES).astype(np.int8)
        by_length = self._usual_by_length(sizes)
        usual, self._usual = by_length[sizes], by_length[[-1, 0]]
        weights = 1 / (np.maximum(lengths, 1) - 1 + _PRIOR_RATINGS)
        self.habits = ((given + _PRIOR_RATINGS * usual) * weights).astype(np.float32)[users]
        self.habits[cast] = ((given - 1 + _PRIOR_RATINGS * usual) * weights)[users[cast]]

        self._n_voters = np.bincount(ballots.items[cast], minlength=len(counts))
        self._habit_sums = np.bincount(ballots.items, self.habits, len(counts)).astype(float)
        self._class_odds, self.certainty = self._fit_items(counts, self._n_voters, self._habit_sums)
        # Where most profiles are short, a few long fakes hold most ratings and make items differ.
        is_short = ballots.is_short & (lengths > 0)
        if 2 * is_short.sum() > np.count_nonzero(lengths):
            inside = is_short[users]
            short = self.groups(inside, np.flatnonzero(np.bincount(ballots.items[inside])))
            sums = np.zeros((3, len(counts)))
            sums[:, short.items] = short.n_raters, short.n_voters, short.habit * short.n_raters
            self.certainty = max(self.certainty, self._fit_items(*sums)[1])

    def groups(self, inside: Mask, items: Ints) -> Groups:
        """Count the ratings of each of ``items`` that are ``inside``. There must be some."""
        return Groups(items, *_count(self._ballots.starts, items, inside, self.cast, self.habits))

    def group(self, item: int, inside: Mask) -> Groups:
        """Count the ratings of one item that are ``inside``, which has a value for each."""
        where, ends = self._ballots.of(item), np.array([0, len(inside)])
        counts = _count(ends, np.array([0]), inside, self.cast[where], self.habits[where])
        return Groups(np.array([item]), *counts)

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
        # On a divisive item habits count for little, so they never argue the others' votes away.
        rate = np.maximum(rate, (self._n_voters[items] - groups.n_voters) / known)
        return rate.clip(1e-6, 1 - 1e-6), np.minimum(known, _MOST_CERTAINTY)

    def usual_rates(self, item: int) -> Floats:
        """Return how often long profiles, and short ones, rate items this popular in the band."""
        return expit(_log_odds(self._usual) + self._class_odds[self._ballots.classes[item]])

    def _usual_by_length(self, sizes: Ints) -> Floats:
        """Return how often users of each length cast such votes, with each item counted once."""
        ballots, n_sizes = self._ballots, len(_LENGTH_EDGES) + 1
        cells = ballots.items.astype(np.intp) * n_sizes + sizes[ballots.users]
        raters, voters = (
            np.bincount(chosen, minlength=len(ballots.counts) * n_sizes).reshape(-1, n_sizes)
            for chosen in (cells, cells[self.cast])
        )
        hits, trials = (
            (counts / (raters + _HALF_KNOWN)).sum(axis=0) for counts in (voters, raters)
        )
        overall = (hits.sum() + 0.5) / (trials.sum() + 1)
        return (hits + _PRIOR_ITEMS * overall) / (trials + _PRIOR_ITEMS)

    def _fit_items(self, counts: Ints, n_voters: Ints, habit_sums: Floats) -> tuple[Floats, float]:
        """Return each class's log factor, and the beta's size by the method of moments."""
        known = counts > 1
        counts, classes = counts[known], self._ballots.classes[known]
        rates, habits = n_voters[known] / counts, habit_sums[known] / counts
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
def surprise(hits: int, trials: int, rate: float, certainty: float) -> float:
    """Return minus the log chance of at least ``hits``, for a beta-binomial with mean ``rate``."""
    tail = -np.inf
    for count in range(hits, trials + 1):
        tail = np.logaddexp(tail, log_chance(count, trials, rate, certainty))
    return -tail


@njit(cache=True)
def log_chance(hits: int, trials: int, rate: float, certainty: float) -> float:
    """Return the log chance of exactly ``hits``."""
    a, b, misses = rate * certainty, (1 - rate) * certainty, trials - hits
    ways = lgamma(trials + 1) - lgamma(hits + 1) - lgamma(misses + 1)
    weight = lgamma(hits + a) + lgamma(misses + b) - lgamma(trials + certainty)
    return ways + weight + lgamma(certainty) - lgamma(a) - lgamma(b)


@njit(cache=True, fastmath=True)
def _count(
    starts: Ints, items: Ints, inside: Mask, cast: Mask, habits: NDArray[np.float32]
) -> tuple[Ints, Ints, Floats]:
    n_raters, n_voters = np.zeros(len(items), np.int64), np.zeros(len(items), np.int64)
    sums = np.zeros(len(items))
    for row, item in enumerate(items):
        raters, voters, total = 0, 0, 0.0
        for at in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
            raters += inside[at]
            voters += inside[at] & cast[at]
            total += inside[at] * habits[at]
        n_raters[row], n_voters[row], sums[row] = raters, voters, total
    return n_raters, n_voters, sums / n_raters
