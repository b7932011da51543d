"""DegSim: how closely a user's nearest neighbours agree with them."""

from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from skshill.preprocessing._rows import Floats, Rows, is_among


class Neighbors:
    """The training users among whom neighbours are sought, indexed by item."""

    def __init__(self, matrix: sparse.csr_array, n_neighbors: int, most_users: int | None) -> None:
        self.n_neighbors = n_neighbors
        if most_users is not None and matrix.shape[0] > most_users:
            matrix = matrix[_sample(matrix, n_neighbors, most_users)]
        rows = Rows.of(matrix)
        self.n_users = matrix.shape[0]
        self.fingerprints = np.sort(rows.fingerprints())
        by_item = sparse.csr_array(
            (rows.standardized(), matrix.indices, matrix.indptr), matrix.shape
        ).tocsc()
        # Unsigned indices spare the compiled loop its test for negative ones.
        self.starts = by_item.indptr.astype(np.uint64)
        self.raters = by_item.indices.astype(np.uint32)
        self.values = by_item.data.astype(np.float32)

    def degsim(self, rows: Rows, fingerprints: NDArray[np.uint64]) -> Floats:
        """Return each user's mean correlation with the nearest others."""
        totals = _sum_nearest(
            np.append(rows.starts, len(rows.items)),
            rows.items,
            rows.standardized().astype(np.float32),
            is_among(fingerprints, self.fingerprints),
            self.starts,
            self.raters,
            self.values,
            self.n_users,
            min(self.n_neighbors, self.n_users),
        )
        return totals / self.n_neighbors


def _sample(matrix: sparse.csr_array, n_neighbors: int, most_users: int) -> NDArray[np.intp]:
    """Return at most ``most_users`` rows, drawn by a hash that no id and no order affects."""
    popularity = np.bincount(matrix.indices, minlength=matrix.shape[1])
    parts = []
    for rows in Rows.blocks(matrix):
        # A user whose ratings are all equal correlates with nobody.
        varied = rows.max(rows.ratings) > -rows.max(-rows.ratings)
        columns = rows.users, rows.fingerprints(), rows.fingerprints(popularity)
        parts.append([column[varied] for column in columns])
    users, fingerprints, lots = map(np.concatenate, zip(*parts, strict=True))
    # Further copies of one profile would change nobody's DegSim, but could fill the sample.
    useful = pd.Series(users).groupby(fingerprints, sort=False).cumcount().to_numpy() <= n_neighbors
    users, lots = users[useful], lots[useful]
    if len(users) <= most_users:
        return users
    return users[lots < np.partition(lots, most_users)[most_users]]


@njit(cache=True)
def _sum_nearest(
    starts: NDArray[np.intp],
    items: NDArray[np.intp],
    values: NDArray[np.float32],
    is_reference: NDArray[np.bool_],
    item_starts: NDArray[np.uint64],
    raters: NDArray[np.uint32],
    rater_values: NDArray[np.float32],
    n_users: int,
    n_neighbors: int,
) -> Floats:
    totals = np.zeros(len(starts) - 1)
    correlations = np.zeros(n_users, np.float32)
    nearest = np.zeros(n_neighbors + 1, np.float32)
    n_items = len(item_starts) - 1
    for user in range(len(totals)):
        n_visits = 0
        for stored in range(starts[user], starts[user + 1]):
            item, value = items[stored], values[stored]
            if item < n_items and value != 0:
                for place in range(item_starts[item], item_starts[item + 1]):
                    correlations[raters[place]] += value * rater_values[place]
                    n_visits += 1

        nearest[:] = 0
        if 2 * n_visits > n_users:
            for other in range(n_users):
                if correlations[other] > nearest[0]:
                    _replace_smallest(nearest, correlations[other])
            correlations[:] = 0
        elif n_visits:
            # Retracing a short profile's steps is quicker than a pass over all users.
            for item in items[starts[user] : starts[user + 1]]:
                if item < n_items:
                    for place in range(item_starts[item], item_starts[item + 1]):
                        if correlations[raters[place]] > nearest[0]:
                            _replace_smallest(nearest, correlations[raters[place]])
                        correlations[raters[place]] = 0

        # The very nearest to a reference user is that user.
        first = 0 if is_reference[user] else 1
        for rank in range(first, first + n_neighbors):
            totals[user] += nearest[rank]
    return totals


@njit(cache=True)
def _replace_smallest(ascending: NDArray[np.float32], value: Any) -> None:
    place = 1
    while place < len(ascending) and ascending[place] < value:
        ascending[place - 1] = ascending[place]
        place += 1
    ascending[place - 1] = value
