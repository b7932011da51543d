"""The ratings, arranged by item."""

from copy import copy
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from skshill._sampling import starts_of
from skshill.profiles import Profiles

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_MOST_LEVELS = 11
# The share of the ratings at each end that may be slips, such as 999 for "no opinion".
_STRAY_SHARE = 0.001
N_CLASSES = 8
_CONTRAST = 0.35
_KNOWN_RANKS = 0.8, 0.98
# A profile with fewer ratings is *short*: it shows no pattern.
SHORTEST_TELLING = 4


class Band(NamedTuple):
    """One level of rating, or neighbouring ones, from ``low`` to ``high``."""

    low: int
    high: int

    def holds(self, levels: Ints) -> Mask:
        """Say which of ``levels`` are in the band."""
        return (self.low <= levels) & (levels <= self.high)


class Vote(NamedTuple):
    """A rating within one band, given to one item."""

    item: int
    band: Band


class Ballots:
    """Every rating, item by item.

    Attributes
    ----------
    users, items, ratings, levels, times : ndarray of shape (n_ratings,)
        ``times`` may be None.
    counts, totals : ndarray of shape (n_items,)
        The number and the sum of each item's ratings.
    lengths, is_short : ndarray of shape (n_users,)
    popularity : ndarray of shape (n_items,)
        The share of all ratings that went to less rated items.
    classes : ndarray of shape (n_items,)
        Classes of popularity, each with about as many ratings.
    well_known, best_known : float
        The numbers of ratings that a fifth of the rated items exceed, and a fiftieth.
    level_values : ndarray of shape (n_levels,)
    span : float
        From the lowest level to the highest, or 1 if there is one level.
    contrast : float
        The distance at which two ratings plainly disagree.
    edges : ndarray of shape (n_levels - 1,)
        The ratings at which the next level begins.
    """

    def __init__(self, X: Profiles) -> None:
        matrix = X.matrix
        places = sparse.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), X.shape)
        by_item = places.tocsc()
        self.users, self.starts = by_item.indices, by_item.indptr.astype(np.int64)
        self.lengths, self.counts = X.lengths, np.diff(self.starts)
        self.is_short = self.lengths < SHORTEST_TELLING
        self.items = np.repeat(np.arange(X.shape[1], dtype=np.int32), self.counts)
        self.ratings = matrix.data[by_item.data]
        self.times = None if X.times is None else X.times[by_item.data]

        self.totals = np.bincount(matrix.indices, matrix.data, X.shape[1])
        self.mean = self.totals.sum() / matrix.nnz

        self.level_values = _level_values(matrix.data)
        self.n_levels = len(self.level_values)
        self.span = np.ptp(self.level_values) or 1.0
        self.contrast = _CONTRAST * np.ptp(self.level_values)
        self.edges = (self.level_values[1:] + self.level_values[:-1]) / 2
        self.levels = np.digitize(self.ratings, self.edges).astype(np.int8)
        self.popularity = mid_ranks(self.counts, self.counts)
        self.well_known, self.best_known = np.quantile(self.counts[self.counts > 0], _KNOWN_RANKS)
        self.classes = (self.popularity * N_CLASSES).astype(np.int8)

    def of_users(self, kept: Mask) -> Self:
        """Return the ratings of the ``kept`` users, with the same levels and classes.

        Only what the null hypothesis needs is kept up: who rated what, and at which level.
        """
        subset, chosen = copy(self), kept[self.users]
        for name in ("users", "items", "levels"):
            setattr(subset, name, getattr(self, name)[chosen])
        subset.lengths = self.lengths * kept
        subset.counts = np.bincount(subset.items, minlength=len(self.counts))
        subset.starts = starts_of(subset.counts)
        return subset

    def of(self, item: int) -> slice:
        """Return where the ratings of ``item`` are."""
        return slice(self.starts[item], self.starts[item + 1])

    def raters(self, vote: Vote) -> tuple[Ints, Ints]:
        """Return the users who cast ``vote``, and those who rated its item otherwise."""
        where = self.of(vote.item)
        cast = vote.band.holds(self.levels[where])
        return self.users[where][cast], self.users[where][~cast]

    def is_push(self, band: Band) -> bool:
        """Say if ``band`` lies in the upper half of the scale."""
        return 2 * band.low >= self.n_levels


def mid_ranks(values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """Return the share of the weight on lower values, with half of that on equal ones."""
    places = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(places, weights)
    return ((mass.cumsum() - mass / 2) / mass.sum())[places]


def quantile_edges(values: NDArray[Any], n_bins: int) -> NDArray[Any]:
    """Return up to ``n_bins - 1`` values at which `np.digitize` makes bins of about one size."""
    return np.unique(np.sort(values)[np.arange(1, n_bins) * len(values) // n_bins])


def _level_values(ratings: Floats) -> Floats:
    """Give each value in use its own level, or cut a fine scale into equal parts.

    Rare values far beyond the rest would stretch the scale, so they join its nearest end.
    """
    values = np.sort(pd.unique(ratings))
    low, high = np.quantile(ratings, [_STRAY_SHARE, 1 - _STRAY_SHARE], method="nearest")
    if low < high:
        values = values[(2 * low - high <= values) & (values <= 2 * high - low)]
    if len(values) > _MOST_LEVELS:
        values = np.linspace(values[0], values[-1], _MOST_LEVELS)
    return values
