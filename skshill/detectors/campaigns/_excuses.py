"""Innocent explanations of a united group. They only ever drop a finding."""

import numpy as np

from skshill.detectors.campaigns._agreement import Chance, surprise
from skshill.detectors.campaigns._ballots import Ballots, Mask
from skshill.detectors.campaigns._gatherings import CORE, EVERYONE, turnout
from skshill.detectors.campaigns._targets import Deeds
from skshill.detectors.campaigns._votes import Test

# Minus the log of the chance below which voters are too alike to be ordinary users.
_LEAST_TURNOUT = 4.0
# Those who give a rating to this share of their own items are fans.
_FAN_RATE = 0.4


def are_ordinary(test: Test, ballots: Ballots) -> bool:
    """Say if nothing but the vote itself sets its voters apart from other users."""
    found, (item, band), where = test.found, test.vote, ballots.of(test.vote.item)
    if 2 * test.n_voters > np.count_nonzero(ballots.lengths):
        return True
    if found.kind == "short":
        return False
    breadth = CORE if test.breadth == EVERYONE else test.breadth
    found, inside = found.widened(breadth), found.inside_of(ballots, item, breadth)
    if found.kind == "burst":
        ratings = ballots.ratings[where]
        return abs(ratings[inside].mean() - ratings[~inside].mean()) < ballots.contrast

    users, cast = ballots.users[where], band.holds(ballots.levels[where])
    gathered = users[inside & cast]
    if test.breadth == EVERYONE and (inside | ballots.is_short[users])[cast].mean() < 0.5:
        return True
    # Long fakes hold so many ratings that they make their own kind look common.
    below, up_to, total = found.mass[:, [found.low[item], found.high[item] + 1, -1]].sum(axis=0)
    own = min(ballots.lengths[gathered].sum() / len(ballots.users) * total / (up_to - below), 1)
    share = found.usual_share(ballots, item, inside.sum())
    share = max(share * (1 - own) / (1 - share * own), 1e-6)
    n_voters = cast.sum()
    if len(gathered) <= share * n_voters:
        return True
    return turnout(len(gathered), n_voters, share) < _LEAST_TURNOUT


def remaining_evidence(test: Test, deeds: Deeds, chance: Chance | None, inside: Mask) -> float:
    """Weigh a vote again, by how its voters rate their own niche and by a later null hypothesis.

    ``inside`` marks the group among the ratings of the item that ``chance`` knows.
    """
    hits, size, rate, certainty = test.n_voters, test.n_raters, test.rate, test.certainty
    if chance is not None:
        group = chance.group(test.vote.item, inside)
        (rate,), (certainty,) = chance.expect(group)
        hits, size = group.n_voters[0], group.n_raters[0]
    own_rate = deeds.rate_on_own_items(test.vote)
    if own_rate >= _FAN_RATE:
        rate = max(rate, own_rate)
    loss = test.strength - test.weight - surprise(hits, size, rate, certainty)
    return test.evidence - max(round(loss, 4), 0)
