"""The ratings, arranged by item. A *vote* is one level of rating given to one item."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from skshill.profiles import Profiles

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_MOST_LEVELS = 11
N_CLASSES = 8


class Ballots:
    """Every rating, item by item.

    Attributes
    ----------
    users, items, ratings, levels, times : ndarray of shape (n_ratings,)
        ``times`` may be None.
    counts, totals : ndarray of shape (n_items,)
        The number and the sum of each item's ratings.
    popularity : ndarray of shape (n_items,)
        The share of all ratings that went to less rated items.
    classes : ndarray of shape (n_items,)
        Classes of popularity, each with about as many ratings.
    edges : ndarray of shape (n_levels - 1,)
        The ratings at which the next level begins.
    """

    def __init__(self, X: Profiles) -> None:
        matrix = X.matrix
        places = sparse.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), X.shape)
        by_item = places.tocsc()
        self.users, self.starts = by_item.indices, by_item.indptr.astype(np.int64)
        self.lengths, self.counts = X.lengths, np.diff(self.starts)
        self.items = np.repeat(np.arange(X.shape[1], dtype=np.int32), self.counts)
        self.ratings = matrix.data[by_item.data]
        self.times = None if X.times is None else X.times[by_item.data]

        self.totals = np.bincount(matrix.indices, matrix.data, X.shape[1])
        self.mean = self.totals.sum() / matrix.nnz

        self.level_values = _level_values(matrix.data)
        self.n_levels = len(self.level_values)
        self.edges = (self.level_values[1:] + self.level_values[:-1]) / 2
        self.levels = np.digitize(self.ratings, self.edges).astype(np.int8)
        self.popularity = mid_ranks(self.counts, self.counts)
        self.classes = (self.popularity * N_CLASSES).astype(np.int8)

    def of(self, item: int) -> slice:
        """Return where the ratings of ``item`` are."""
        return slice(self.starts[item], self.starts[item + 1])

    def raters(self, item: int, level: int) -> tuple[Ints, Ints]:
        """Return the users who rated ``item`` at ``level``, and those who rated it otherwise."""
        users, cast = self.users[self.of(item)], self.levels[self.of(item)] == level
        return users[cast], users[~cast]


def mid_ranks(values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
    """Return the share of the weight on lower values, with half of that on equal ones."""
    places = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(places, weights)
    return ((mass.cumsum() - mass / 2) / mass.sum())[places]


def _level_values(ratings: Floats) -> Floats:
    """Give each value in use its own level, or cut a fine scale into equal parts."""
    values = np.sort(pd.unique(ratings))
    if len(values) > _MOST_LEVELS:
        values = np.linspace(values[0], values[-1], _MOST_LEVELS)
    return values
