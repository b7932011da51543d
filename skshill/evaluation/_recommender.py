"""A small factor recommender that users can join and leave without a full refit."""

from copy import copy
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skshill.profiles import Profiles

Floats = NDArray[np.float64]

# A vector is a bias and then the factors.
_WIDTH = 8
# Ridge penalties, for ratings in standard deviations.
_BIAS_PENALTY, _FACTOR_PENALTY = 4.0, 10.0
_N_SWEEPS, _N_SWEEPS_TO_JOIN = 6, 4


class Recommender:
    """Predicts mean + user bias + item bias + user factors . item factors.

    It is fitted by alternating least squares, and keeps each item's normal equations. So a change
    of users costs only their own ratings: the items are solved again, and other users stay put.
    """

    def __init__(self, X: Profiles, rows: NDArray[np.intp]) -> None:
        self.scale, self.n_items = X.scale, X.shape[1]
        own = X.matrix.data[np.repeat(np.isin(np.arange(len(X)), rows), X.lengths)]
        self.mean, self.std = own.mean(), own.std() or 1.0
        self.ratings = (
            X.matrix.indptr.astype(np.int64),
            X.matrix.indices.astype(np.int32),
            (X.matrix.data - self.mean) / self.std,
        )
        self.users = np.zeros((len(X), _WIDTH))
        self.items = np.random.default_rng(0).normal(0, 0.3, (self.n_items, _WIDTH))
        self.items[:, 0] = 0
        self.equations = np.zeros((self.n_items, _WIDTH + 1, _WIDTH))
        for _ in range(_N_SWEEPS):
            self.equations[:] = 0
            _fit_users(*self.ratings, rows, self.items, self.users)
            _add_users(
                *self.ratings, rows, self.users, 1.0, np.arange(self.n_items), self.equations
            )
            self.items = _solve_all(self.equations)

    def changed(self, joining: NDArray[np.intp], leaving: NDArray[np.intp]) -> Self:
        """Return the recommender once some of the fitted users have left and others have joined."""
        starts, columns, _ = self.ratings
        moves = np.zeros(len(self.users), bool)
        moves[joining] = moves[leaving] = True
        touched = np.unique(columns[np.repeat(moves, np.diff(starts))])
        slots = np.zeros(self.n_items, np.intp)
        slots[touched] = np.arange(len(touched))

        staying = self.equations[touched]
        _add_users(*self.ratings, leaving, self.users, -1.0, slots, staying)
        other = copy(self)
        other.items = self.items.copy()
        for _ in range(_N_SWEEPS_TO_JOIN):
            equations = staying.copy()
            # The rows of users who were not fitted are free to work in.
            _fit_users(*self.ratings, joining, other.items, self.users)
            _add_users(*self.ratings, joining, self.users, 1.0, slots, equations)
            other.items[touched] = _solve_all(equations)
        return other

    def predict(self, rows: NDArray[np.intp], item: int) -> Floats:
        """Return the ratings that these users are expected to give an item."""
        users, vector = self.users[rows], self.items[item]
        standard = users[:, 0] + vector[0] + users[:, 1:] @ vector[1:]
        return np.clip(self.mean + self.std * standard, *self.scale[:2])

    def hits(self, rows: NDArray[np.intp], targets: NDArray[np.intp], top_n: int) -> NDArray[Any]:
        """Say, by target and user, whether it is in the user's top ``top_n`` of unrated items."""
        order = np.argsort(-self.items[:, 0])
        norms = np.linalg.norm(self.items[order, 1:], axis=1)
        reach = np.maximum.accumulate(norms[::-1])[::-1].copy()
        starts, columns, _ = self.ratings
        return _hits(starts, columns, rows, self.users, self.items, targets, order, reach, top_n)


@njit(cache=True, fastmath=True, inline="always")
def _observe(equations: Floats, other: Floats, rating: float, weight: float) -> None:
    """Add one rating to the normal equations of a vector, given the vector on its other side."""
    residual = weight * (rating - other[0])
    for row in range(_WIDTH):
        factor = weight * other[row] if row else weight
        equations[row, 0] += factor
        for column in range(1, _WIDTH):
            equations[row, column] += factor * other[column]
        equations[_WIDTH, row] += residual * other[row] if row else residual


@njit(cache=True, fastmath=True)
def _solve(equations: Floats, vector: Floats) -> None:
    """Solve penalised normal equations into ``vector``, and leave them spoilt."""
    for row in range(_WIDTH):
        equations[row, row] += _FACTOR_PENALTY if row else _BIAS_PENALTY
        vector[row] = equations[_WIDTH, row]
    for pivot in range(_WIDTH):
        for row in range(pivot + 1, _WIDTH):
            ratio = equations[row, pivot] / equations[pivot, pivot]
            vector[row] -= ratio * vector[pivot]
            for column in range(_WIDTH):
                equations[row, column] -= ratio * equations[pivot, column]
    for row in range(_WIDTH - 1, -1, -1):
        for column in range(row + 1, _WIDTH):
            vector[row] -= equations[row, column] * vector[column]
        vector[row] /= equations[row, row]


@njit(cache=True)
def _solve_all(equations: Floats) -> Floats:
    vectors = np.empty((len(equations), _WIDTH))
    for place in range(len(equations)):
        _solve(equations[place].copy(), vectors[place])
    return vectors


@njit(cache=True, fastmath=True)
def _fit_users(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: Floats,
    rows: NDArray[np.intp],
    items: Floats,
    users: Floats,
) -> None:
    equations = np.empty((_WIDTH + 1, _WIDTH))
    for row in rows:
        equations[:] = 0
        for stored in range(starts[row], starts[row + 1]):
            _observe(equations, items[columns[stored]], values[stored], 1.0)
        _solve(equations, users[row])


@njit(cache=True, fastmath=True)
def _add_users(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: Floats,
    rows: NDArray[np.intp],
    users: Floats,
    weight: float,
    slots: NDArray[np.intp],
    equations: Floats,
) -> None:
    for row in rows:
        user = users[row].copy()
        for stored in range(starts[row], starts[row + 1]):
            _observe(equations[slots[columns[stored]]], user, values[stored], weight)


@njit(cache=True)
def _appeal(user: Floats, item: Floats) -> float:
    total = item[0]
    for factor in range(1, _WIDTH):
        total += user[factor] * item[factor]
    return total


@njit(cache=True)
def _hits(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    rows: NDArray[np.intp],
    users: Floats,
    items: Floats,
    targets: NDArray[np.intp],
    order: NDArray[np.intp],
    reach: Floats,
    top_n: int,
) -> NDArray[np.bool_]:
    """Count rivals in ``order`` of bias, until there are too many or no later item can be one."""
    hits = np.empty((len(targets), len(rows)), np.bool_)
    rated_by = np.full(len(items), -1)
    for place, row in enumerate(rows):
        for stored in range(starts[row], starts[row + 1]):
            rated_by[columns[stored]] = row
        norm = np.sqrt((users[row, 1:] ** 2).sum())
        for number, target in enumerate(targets):
            to_beat, n_rivals = _appeal(users[row], items[target]), 0
            for rank, item in enumerate(order):
                if n_rivals == top_n or items[item, 0] + norm * reach[rank] < to_beat:
                    break
                if item != target and rated_by[item] != row:
                    n_rivals += _appeal(users[row], items[item]) >= to_beat
            hits[number, place] = n_rivals < top_n
    return hits
