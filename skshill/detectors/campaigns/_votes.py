"""The test: on which votes does a gathering agree beyond chance?

Gatherings follow from who rated what and when. So they may decide which groups are tested and how
strictly, and the test still needs no model of anything but the ratings' values.
"""

from collections.abc import Iterator
from math import lgamma

import numpy as np
import pandas as pd
from numba import njit, vectorize
from scipy.special import ndtri, zeta

from skshill.detectors.campaigns._agreement import Chance, Groups
from skshill.detectors.campaigns._ballots import Ballots, Floats, Ints, Mask
from skshill.detectors.campaigns._gatherings import FEWEST_ACCOUNTS, PATTERNS, Gatherings
from skshill.detectors.campaigns._traits import SHORTEST_TELLING

# A group must be this united, and the lower share may do where genuine users explain the rest.
UNITY, _LEAST_UNITY = 0.9, 0.75
# The share of a real crowd that may well give the top rating, or any other one.
_CROWD_AT_TOP, _CROWD_ELSEWHERE = 0.8, 0.5
_CROWD_MARGIN = ndtri(0.99)
# With fewer earlier ratings than this, a burst is the item's launch.
_FEWEST_BEFORE_BURST = 5
# The item with a kind's k-th strongest gathering has a weight like k ** -_DECAY.
_DECAY = 1.5
# The grid on which the chances of all outcomes are added up, by weighted surprise.
_LOWEST, _HIGHEST, _STEP = -15.0, 25.0, 0.02


def level_weights(n_levels: int) -> dict[int, float]:
    """Weigh the levels in the outer quarters of the scale, halving at each step inwards."""
    steps = np.minimum(np.arange(n_levels), np.arange(n_levels)[::-1])
    weights = np.where(4 * steps < n_levels, 0.5**steps, 0) * (n_levels > 1)
    return {int(level): weights[level] / weights.sum() for level in np.flatnonzero(weights)}


def weigh_votes(
    ballots: Ballots, kinds: list[Gatherings], chances: dict[int, Chance]
) -> pd.DataFrame:
    """Return a row for each group that is united on a vote.

    ``evidence`` is minus the log of how many such rows, as strong or stronger, genuine ratings
    would give. That is summed over every outcome of every test, and so is far less strict than
    Bonferroni's correction: most groups are too large to be united by chance.
    """
    weight_of = level_weights(ballots.n_levels)
    expected, tables = np.zeros(round((_HIGHEST - _LOWEST) / _STEP) + 1), []
    for number, found in enumerate(kinds):
        items = _testable(ballots, found)
        places = len(items) - np.searchsorted(np.sort(found.strength[items]), found.strength[items])
        item_weights = places**-_DECAY / zeta(_DECAY) / len(kinds)
        for breadth, part, inside in _breadths(ballots, found):
            for level, chance in chances.items():
                groups = chance.groups(inside, items)
                needed = _voters_needed(ballots, found, breadth, groups, level)
                rate, certainty = chance.expect(groups)
                weight = np.log(item_weights * part * weight_of[level])
                strength = _weigh(
                    groups.n_voters, groups.n_raters, needed, rate, certainty, weight, expected
                )
                columns = {
                    "item": items,
                    "n_raters": groups.n_raters,
                    "n_voters": groups.n_voters,
                    "rate": rate,
                    "certainty": certainty,
                    "weight": weight,
                    "strength": strength,
                }
                kept = strength > _LOWEST
                rows = {name: column[kept] for name, column in columns.items()}
                tables.append(
                    pd.DataFrame({**rows, "level": level, "kind": number, "breadth": breadth})
                )
    votes = pd.concat(tables, ignore_index=True)
    strength = votes["strength"].to_numpy(np.float64)
    as_strong = expected[::-1].cumsum()[::-1][_place(strength)]
    # The weights add up to 1, so the strength bounds the sum, also beyond the grid.
    evidence = -np.log(as_strong + np.exp(-_HIGHEST))
    return votes.assign(evidence=np.maximum(evidence, strength).round(6))


def members(ballots: Ballots, found: Gatherings, breadth: str, where: slice) -> Mask:
    """Say which ratings belong to the group that is tested."""
    if breadth == "all":
        return np.ones(len(found.codes[where]), bool)
    return (found.widened() if breadth == "wide" else found).inside(ballots, where)


def _breadths(ballots: Ballots, found: Gatherings) -> Iterator[tuple[str, float, Mask]]:
    """Yield groups around each gathering, with their parts of its weight.

    Accounts that a gathering leaves out would otherwise make its vote look ordinary.
    """
    parts = {"core": 0.5, "all": 0.5}
    if found.kind in PATTERNS:
        parts = {"core": 0.5, "wide": 0.35, "all": 0.15}
    elif found.kind == "burst":
        parts = {"core": 1.0}
    for breadth, part in parts.items():
        yield breadth, part, members(ballots, found, breadth, slice(None))


def _testable(ballots: Ballots, found: Gatherings) -> Ints:
    is_testable = np.isfinite(found.strength)
    if found.kind == "burst":
        earlier = ballots.items[found.codes < found.low[ballots.items]]
        is_testable &= np.bincount(earlier, minlength=len(is_testable)) >= _FEWEST_BEFORE_BURST
    return np.flatnonzero(is_testable)


def _voters_needed(
    ballots: Ballots, found: Gatherings, breadth: str, groups: Groups, level: int
) -> Ints:
    """Return how many in each group must cast the vote for it to count as united."""
    items, size = groups.items, groups.n_raters
    if breadth != "all":
        share = (found.widened() if breadth == "wide" else found).usual_share(ballots, items, size)
        size = np.maximum(size - share / (1 - share) * (ballots.counts[items] - size), 0)
    needed = np.maximum(UNITY * size - 0.5, _LEAST_UNITY * groups.n_raters)

    # Real crowds too arrive together and have short profiles, so these must outdo a keen crowd.
    is_crowd = np.full(len(items), found.kind not in PATTERNS)
    if found.kind == "length":
        is_short = (ballots.lengths < SHORTEST_TELLING)[ballots.users]
        is_crowd = found.low[items] <= found.codes[is_short].max(initial=-1)
    rate = _CROWD_AT_TOP if level == ballots.n_levels - 1 else _CROWD_ELSEWHERE
    keen = groups.n_raters * rate + _CROWD_MARGIN * np.sqrt(groups.n_raters * rate * (1 - rate))
    return np.ceil(np.maximum(needed, is_crowd * keen).clip(FEWEST_ACCOUNTS) - 1e-9).astype(np.intp)


@vectorize(cache=True)
def _place(strength: float) -> int:
    return int((min(strength, _HIGHEST) - _LOWEST) / _STEP)


@njit(cache=True)
def _weigh(
    n_voters: Ints,
    n_raters: Ints,
    needed: Ints,
    rates: Floats,
    certainties: Floats,
    log_weights: Floats,
    expected: Floats,
) -> Floats:
    """Return each group's weighted surprise, or minus infinity where it is not united.

    The beta-binomial chance of every united outcome is added to ``expected``, at its own surprise.
    """
    strengths = np.full(len(n_raters), -np.inf)
    for row, n in enumerate(n_raters):
        a, b = rates[row] * certainties[row], (1 - rates[row]) * certainties[row]
        term = tail = lgamma(a + n) + lgamma(a + b) - lgamma(a) - lgamma(a + b + n)
        for hits in range(n, needed[row] - 1, -1):
            strength = log_weights[row] - tail
            if strength <= _LOWEST:
                break
            expected[_place(strength)] += np.exp(term)
            if hits == n_voters[row]:
                strengths[row] = strength
            term += np.log(hits * (b + n - hits) / ((n - hits + 1) * (a + hits - 1)))
            tail = np.logaddexp(tail, term)
    return strengths
