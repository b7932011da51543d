"""Where accounts of one kind gather on an item. No rating's value is looked at here."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skshill.detectors.campaigns._agreement import log_chance
from skshill.detectors.campaigns._ballots import (
    N_CLASSES,
    Ballots,
    Floats,
    Ints,
    Mask,
    quantile_edges,
)
from skshill.detectors.campaigns._traits import Traits

Codes: TypeAlias = NDArray[np.int16]

FEWEST_ACCOUNTS = 4
# The traits whose top end is what generated profiles look like.
PATTERNS = ("artificial", "obscure", "narrow", "scattered", "copied")
_N_CODES, _CODES_PER_HALVING = 4096, 8
# Audiences differ, so a kind's share of one is a beta variable with this first shape.
_SHAPE = 2.0
# Each size of group that is tried is this much above the last.
_GROWTH = 1.1
# A run is moved along in steps of this part of its length.
_STEPS_PER_RUN = 25
# A campaign brings all its accounts, so a gathering is stronger the fewer of its kind stay away.
_COMPLETENESS = 2.0


class Breadth(NamedTuple):
    """A widening of ranges at a trait's top: so many doublings, and to this share of the users."""

    doublings: int = 0
    least_share: float = 0.0

    def widen(self, low: Codes, high: Codes) -> tuple[Codes, Codes]:
        """Return the new ends. A share of 1 opens any range to everyone."""
        low = np.maximum(low - self.doublings * _CODES_PER_HALVING, 0)
        if self.least_share:
            low = np.minimum(low, int(-_CODES_PER_HALVING * np.log2(self.least_share)))
            high = np.maximum(high, _N_CODES - 1)
        return low, high


CORE, EVERYONE = Breadth(), Breadth(least_share=1)


class Gatherings(NamedTuple):
    """For each item, the range of one trait that is most over-represented among its raters.

    Attributes
    ----------
    kind : str
    codes : ndarray of shape (n_ratings,)
        The trait of each rating, as a number. Short profiles have 0 for a pattern.
    mass : ndarray of shape (n_classes, n_codes + 1)
        How many ratings in each class of popularity have a lower code.
    low, high : ndarray of shape (n_items,)
        The ends of the range.
    strength : ndarray of shape (n_items,)
        Minus infinity where there is no gathering.
    highest_in_crowd : int
        A range that starts above this code is one that real crowds do not form.
    """

    kind: str
    codes: Codes
    mass: Floats
    low: Codes
    high: Codes
    strength: Floats
    highest_in_crowd: int = _N_CODES

    def inside(self, ballots: Ballots) -> Mask:
        """Say which ratings lie in their item's range."""
        low, high = (np.repeat(ends, ballots.counts) for ends in (self.low, self.high))
        return (low <= self.codes) & (self.codes <= high)

    def inside_of(self, ballots: Ballots, item: int, breadth: Breadth) -> Mask:
        """Say which ratings of one item lie in its range, once that is widened."""
        codes = self.codes[ballots.of(item)]
        low, high = breadth.widen(self.low[item], self.high[item])
        return (low <= codes) & (codes <= high)

    def usual_share(self, ballots: Ballots, items: Ints | int, n_inside: Ints | int) -> Any:
        """Return each range's share of the raters of other items that are about as popular."""
        classes = ballots.classes[items]
        mass = self.mass[classes, self.high[items] + 1] - self.mass[classes, self.low[items]]
        return (mass - n_inside + 1) / (self.mass[classes, -1] - ballots.counts[items] + 2)

    def widened(self, breadth: Breadth) -> "Gatherings":
        """Return the same gatherings with wider ranges."""
        low, high = breadth.widen(self.low, self.high)
        return self._replace(low=low, high=high)


def find_gatherings(ballots: Ballots, traits: Traits) -> Iterator[Gatherings]:
    """Yield the gatherings of each kind that the data allows."""
    for kind in (*PATTERNS, "length", "arrival"):
        if kind in traits.ranks:
            ranks = traits.ranks[kind]
            codes = (ranks * _N_CODES).astype(np.int16)
            if kind in PATTERNS:
                codes = (~ballots.is_short - _CODES_PER_HALVING * np.log2(1 - ranks)).astype(
                    np.int16
                )
            n_users = np.bincount(codes, minlength=_N_CODES)
            found = _gather(kind, ballots, codes[ballots.users], n_users)
            if kind != "arrival":
                found = found._replace(highest_in_crowd=codes[ballots.is_short].max(initial=-1))
            yield found
    if ballots.times is not None:
        codes = np.digitize(ballots.times, quantile_edges(ballots.times, _N_CODES)).astype(np.int16)
        # A sitting counts as one user, roughly.
        n_users = np.bincount(codes, minlength=_N_CODES) / ballots.lengths.mean()
        yield _gather("burst", ballots, codes, n_users)

    # Short profiles have no traits to compare. The more of them, the stronger the gathering.
    codes = ballots.is_short.astype(np.int16)[ballots.users]
    n_short = np.bincount(ballots.items, codes, len(ballots.counts))
    is_gathered = (n_short >= FEWEST_ACCOUNTS) & (2 * n_short > ballots.counts)
    if is_gathered.any():
        ends, strength = np.ones(len(n_short), np.int16), np.where(is_gathered, n_short, -np.inf)
        yield Gatherings("short", codes, _mass_below(ballots, codes), ends, ends, strength)


def _gather(kind: str, ballots: Ballots, codes: Codes, n_users: NDArray[Any]) -> Gatherings:
    mass, users_below = _mass_below(ballots, codes), np.append(0.0, n_users.cumsum())
    # Time says little about popularity, and a bandwagon would make its own days look busy.
    if kind in ("arrival", "burst"):
        mass[:] = mass.sum(axis=0)
    keys = ballots.items.astype(np.min_scalar_type(-len(ballots.counts) * _N_CODES - 1))
    keys = keys * _N_CODES + codes
    keys.sort()
    in_order = (keys & (_N_CODES - 1)).astype(np.int16)
    ranges = _scan(ballots.starts, in_order, ballots.classes, mass, users_below, kind in PATTERNS)
    return Gatherings(kind, codes, mass, *ranges)


def _mass_below(ballots: Ballots, codes: Codes) -> Floats:
    cells = np.repeat(ballots.classes.astype(np.intp) * (_N_CODES + 1) + 1, ballots.counts) + codes
    mass = np.bincount(cells, minlength=N_CLASSES * (_N_CODES + 1)).reshape(N_CLASSES, -1)
    # A little of the whole site stands in for a class that holds one item.
    return (mass + mass.sum(axis=0) / (8 * N_CLASSES)).cumsum(axis=1)


@njit(cache=True)
def _scan(
    starts: Ints, all_codes: Codes, classes: Ints, masses: Floats, n_users: Floats, at_top: bool
) -> tuple[Codes, Codes, Floats]:
    """Try ranges of growing size on each item, and keep the strongest."""
    lows, highs = np.ones(len(classes), np.int16), np.zeros(len(classes), np.int16)
    strengths = np.full(len(classes), -np.inf)
    for item in range(len(classes)):
        codes, mass = all_codes[starts[item] : starts[item + 1]], masses[classes[item]]
        n_raters, size = len(codes), FEWEST_ACCOUNTS
        while size <= n_raters:
            low, high = codes[n_raters - size], _N_CODES - 1
            if at_top and low == 0:
                break
            if not at_top:
                low, high = _narrowest(codes, size, mass)
            n_inside = np.searchsorted(codes, high + 1) - np.searchsorted(codes, low)
            share = (mass[high + 1] - mass[low] - n_inside + 1) / (mass[-1] - n_raters + 2)
            if n_inside > share * n_raters:
                present = n_inside / max(n_users[high + 1] - n_users[low], n_inside)
                strength = turnout(n_inside, n_raters, share) + _COMPLETENESS * np.log(present)
                if strength > strengths[item]:
                    lows[item], highs[item], strengths[item] = low, high, strength
            size = max(n_inside + 1, min(int(size * _GROWTH), n_raters))
    return lows, highs, strengths


@njit(cache=True)
def _narrowest(codes: Codes, size: int, mass: Floats) -> tuple[int, int]:
    """Return the ends of the run of ``size`` sorted codes that spans the least mass."""
    best, least = 0, np.inf
    for first in range(0, len(codes) - size + 1, 1 + size // _STEPS_PER_RUN):
        span = mass[codes[first + size - 1] + 1] - mass[codes[first]]
        if span < least:
            best, least = first, span
    return codes[best], codes[best + size - 1]


@njit(cache=True)
def turnout(hits: int, trials: int, share: float) -> float:
    """Return about minus the log chance that ``hits`` or more of an audience are of one kind."""
    certainty = _SHAPE / share
    tail_length = np.log1p((trials - hits) / (certainty - _SHAPE))
    return -log_chance(hits, trials, share, certainty) - tail_length
