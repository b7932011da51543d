"""Where accounts of one kind gather on an item. No rating's value is looked at here."""

from collections.abc import Iterator
from math import lgamma
from typing import NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skshill.detectors.campaigns._ballots import N_CLASSES, Ballots, Floats, Ints, Mask, mid_ranks
from skshill.detectors.campaigns._traits import SHORTEST_TELLING, Traits

Codes: TypeAlias = NDArray[np.int16]

FEWEST_ACCOUNTS = 4
# The traits whose top end is what generated profiles look like.
PATTERNS = ("artificial", "obscure", "narrow", "copied")
_N_CODES, _CODES_PER_HALVING = 4096, 8
# Audiences differ, so a kind's share of one is a beta variable with this first shape.
_SHAPE = 2.0
# Each size of group that is tried is this much above the last.
_GROWTH = 1.1
# A campaign brings all its accounts, so a gathering is stronger the fewer of its kind stay away.
_COMPLETENESS = 2.0


class Gatherings(NamedTuple):
    """For each item, the range of one trait that is most over-represented among its raters.

    Attributes
    ----------
    kind : str
    codes : ndarray of shape (n_ratings,)
        The trait of each rating, as a number.
    mass : ndarray of shape (n_classes, n_codes + 1)
        How many ratings in each class of popularity have a lower code.
    low, high : ndarray of shape (n_items,)
        The ends of the range.
    strength : ndarray of shape (n_items,)
        Minus infinity where there is no gathering.
    """

    kind: str
    codes: Codes
    mass: Floats
    low: Codes
    high: Codes
    strength: Floats

    def inside(self, ballots: Ballots, where: slice = slice(None)) -> Mask:
        """Say which ratings lie in their item's range."""
        items, codes = ballots.items[where], self.codes[where]
        return (self.low[items] <= codes) & (codes <= self.high[items])

    def usual_share(self, ballots: Ballots, items: Ints, n_inside: Ints) -> Floats:
        """Return each range's share of the raters of other items that are about as popular."""
        classes = ballots.classes[items]
        mass = self.mass[classes, self.high[items] + 1] - self.mass[classes, self.low[items]]
        return (mass - n_inside + 1) / (self.mass[classes, -1] - ballots.counts[items] + 2)

    def widened(self) -> "Gatherings":
        """Return ranges at a trait's top that hold twice as many users."""
        return self._replace(low=np.maximum(self.low - _CODES_PER_HALVING, 0))


def find_gatherings(ballots: Ballots, traits: Traits) -> Iterator[Gatherings]:
    """Yield the gatherings of each kind that the data allows."""
    for kind in PATTERNS:
        codes = -_CODES_PER_HALVING * np.log2(1 - traits.ranks[kind])
        yield _gather(kind, ballots, codes.astype(np.int16)[ballots.users])
    for kind in ("length", "arrival"):
        if kind in traits.ranks:
            codes = traits.ranks[kind] * _N_CODES
            yield _gather(kind, ballots, codes.astype(np.int16)[ballots.users])
    if ballots.times is not None:
        yield _gather("burst", ballots, (mid_ranks(ballots.times) * _N_CODES).astype(np.int16))

    # Short profiles have no traits to compare. The more of them, the stronger the gathering.
    codes = (ballots.lengths < SHORTEST_TELLING).astype(np.int16)[ballots.users]
    n_short = np.bincount(ballots.items, codes, len(ballots.counts))
    is_gathered = (n_short >= FEWEST_ACCOUNTS) & (2 * n_short > ballots.counts)
    if is_gathered.any():
        ends, strength = np.ones(len(n_short), np.int16), np.where(is_gathered, n_short, -np.inf)
        yield Gatherings("short", codes, _mass_below(ballots, codes), ends, ends, strength)


def _gather(kind: str, ballots: Ballots, codes: Codes) -> Gatherings:
    mass = _mass_below(ballots, codes)
    n_users = np.bincount(codes + 1, 1 / ballots.lengths[ballots.users], _N_CODES + 1).cumsum()
    in_order = np.sort(ballots.items.astype(np.int64) * _N_CODES + codes) % _N_CODES
    low, high, strength = _scan(
        ballots.starts, in_order, ballots.classes, mass, n_users.round(3), kind in PATTERNS
    )
    return Gatherings(kind, codes, mass, low, high, strength)


def _mass_below(ballots: Ballots, codes: Codes) -> Floats:
    cells = np.repeat(ballots.classes.astype(np.intp) * (_N_CODES + 1) + 1, ballots.counts) + codes
    mass = np.bincount(cells, minlength=N_CLASSES * (_N_CODES + 1)).reshape(N_CLASSES, -1)
    # A little of the whole site stands in for a class that holds one item.
    return (mass + mass.sum(axis=0) / (8 * N_CLASSES)).cumsum(axis=1)


@njit(cache=True)
def _scan(
    starts: Ints, all_codes: Ints, classes: Ints, masses: Floats, n_users: Floats, at_top: bool
) -> tuple[Codes, Codes, Floats]:
    """Try ranges of growing size on each item, and keep the strongest."""
    lows, highs = np.ones(len(classes), np.int16), np.zeros(len(classes), np.int16)
    strengths = np.full(len(classes), -np.inf)
    for item in range(len(classes)):
        codes, mass = all_codes[starts[item] : starts[item + 1]], masses[classes[item]]
        n_raters, size = len(codes), FEWEST_ACCOUNTS
        while size <= n_raters:
            low, high = codes[n_raters - size], _N_CODES - 1
            if not at_top:
                low, high = _narrowest(codes, size, mass)
            n_inside = np.searchsorted(codes, high + 1) - np.searchsorted(codes, low)
            share = (mass[high + 1] - mass[low] - n_inside + 1) / (mass[-1] - n_raters + 2)
            if n_inside > share * n_raters:
                present = n_inside / max(n_users[high + 1] - n_users[low], n_inside)
                strength = turnout(n_inside, n_raters, share) + _COMPLETENESS * np.log(present)
                if strength > strengths[item]:
                    lows[item], highs[item], strengths[item] = low, high, strength
            size = max(size + 1, min(int(size * _GROWTH), n_raters))
    return lows, highs, strengths


@njit(cache=True)
def _narrowest(codes: Ints, size: int, mass: Floats) -> tuple[int, int]:
    """Return the ends of the run of ``size`` sorted codes that spans the least mass."""
    best, least = 0, np.inf
    for first in range(len(codes) - size + 1):
        span = mass[codes[first + size - 1] + 1] - mass[codes[first]]
        if span < least:
            best, least = first, span
    return codes[best], codes[best + size - 1]


@njit(cache=True)
def turnout(hits: int, trials: int, share: float) -> float:
    """Return about minus the log chance that ``hits`` or more of an audience are of one kind."""
    a, b, misses = _SHAPE, _SHAPE * (1 - share) / share, trials - hits
    ways = lgamma(trials + 1) - lgamma(hits + 1) - lgamma(misses + 1)
    chance = lgamma(hits + a) + lgamma(misses + b) - lgamma(trials + a + b)
    return -(ways + chance + lgamma(a + b) - lgamma(a) - lgamma(b) + np.log1p(misses / b))
