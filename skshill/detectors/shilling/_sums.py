"""Sums that do not depend on the order of their terms, and so on no id."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Table = NDArray[np.float32]

_GRID = 2.0**20
# With an offset of a half, common fractions would lie on the edge between two steps.
_OFFSET = 0.4817


def exact(values: Any) -> Floats:
    """Round to a binary grid, on which sums do not depend on the order of their terms."""
    steps = np.multiply(values, _GRID, dtype=np.float64)
    steps += _OFFSET
    return np.divide(np.floor(steps, out=steps), _GRID, out=steps)


@njit(cache=True)
def sum_rows(starts: Ints, values: Floats) -> Floats:
    """Add up the `exact` values from each start to the next."""
    sums = np.zeros(len(starts) - 1)
    for row in range(len(sums)):
        total = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += np.floor(value * _GRID + _OFFSET)
        sums[row] = total / _GRID
    return sums


@njit(cache=True)
def sum_groups(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """Do as ``np.bincount`` does, without its copy of the groups."""
    sums = np.zeros(n_groups)
    for place, group in enumerate(groups):
        sums[group] += values[place]
    return sums


@njit(cache=True)
def look_up(table: Floats, groups: Ints, found: Floats) -> Floats:
    """Fill ``found`` as ``np.take`` does, without its copy of the groups."""
    for place, group in enumerate(groups):
        found[place] = table[group]
    return found


@njit(cache=True)
def sum_windows(clock: Ints, values: Floats, centres: Ints, reach: int, sums: Floats) -> None:
    """Add up the values around each centre, ends included. Clock and centres must be sorted."""
    first = stop = 0
    total = 0.0
    for place, centre in enumerate(centres):
        while stop < len(clock) and clock[stop] <= centre + reach:
            total += values[stop]
            stop += 1
        while first < stop and clock[first] < centre - reach:
            total -= values[first]
            first += 1
        sums[place] = total
