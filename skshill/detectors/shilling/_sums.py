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
