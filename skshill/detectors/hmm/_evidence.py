"""How far beyond chance a group of users agrees on the rating of one item.

A *vote* is one level of rating given to one item. Groups are formed without looking at any
rating's value, so among genuine users no group should be much more united than the rest.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import betabinom

from skshill.detectors.hmm._passes import Floats

# A community may love an item far more than others do, but only fakes are all but unanimous.
LEAST_UNITY = 0.9

# Genuine groups differ in taste, so "chance" is a beta-binomial around the outsiders' rate.
# However few or many the outsiders' ratings of the item, they count for between these numbers.
_LEAST_CERTAINTY, _MOST_CERTAINTY = 8, 40
# An item's rate starts from this many ratings like those of the site as a whole.
_PRIOR_RATINGS = 4
# The first shape of the beta for how many members rate an item: 3 times the rate has a 1% chance.
_TURNOUT_SHAPE = 3
# Buyers of the same two products form a group and "turn out" for both. So turnout proves nothing
# alone, and counts for at most this multiple of the evidence from agreement.
_TURNOUT_CAP = 2


class Tally(NamedTuple):
    """Counts about one vote among some users. Arrays stand for many such tallies."""

    users: Floats
    ratings: Floats
    raters: Floats
    voters: Floats

    def without(self, part: Self) -> "Tally":
        """Return the counts among the users who are not in ``part``."""
        return Tally(*(whole - own for whole, own in zip(self, part, strict=True)))


def weigh(group: Tally, rest: Tally, usual: float, habit: Floats) -> tuple[Floats, Floats]:
    """Return minus the log chance of a group's vote, and the share of it that would so vote.

    ``usual`` is how often the vote's level is given on the whole site, and ``habit`` how often the
    group's voters give it to other items.
    """
    vote_rate = (rest.voters + _PRIOR_RATINGS * usual) / (rest.raters + _PRIOR_RATINGS)
    vote_rate = np.maximum(vote_rate, habit)
    certainty = np.minimum(_LEAST_CERTAINTY + rest.raters, _MOST_CERTAINTY)
    agreement = _surprise(group.voters, group.raters, vote_rate, vote_rate * certainty)

    # Longer profiles hold more of every item.
    activity = (group.ratings / group.users) / ((rest.ratings + 1) / (rest.users + 1))
    turnout_rate = 1 - (1 - (rest.raters + 1) / (rest.users + 2)) ** np.maximum(activity, 1)
    turnout = _surprise(group.raters, group.users, turnout_rate, _TURNOUT_SHAPE)

    evidence = agreement + np.minimum(turnout, _TURNOUT_CAP * agreement)
    return evidence, turnout_rate * vote_rate


def _surprise(hits: Floats, trials: Floats, rate: Floats, shape: Floats | float) -> Floats:
    """Return minus the log chance of at least ``hits``, for a beta-binomial with mean ``rate``."""
    rate = np.minimum(rate, 1 - 1e-6)
    # Each term of the tail is taken to be as large as its first, which errs towards innocence.
    first = betabinom.logpmf(hits, trials, shape, shape * (1 - rate) / rate)
    return np.where(hits > rate * trials, np.maximum(-first - np.log(trials - hits + 1), 0), 0)
