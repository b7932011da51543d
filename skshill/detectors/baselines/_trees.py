"""Extremely randomized trees for two classes, light enough to regrow in every round.

Features are 16-bit integers, of which a processor compares many at a time.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

#: Rows above the ``cut`` go to the node ``left + 1``, and the others to ``left``, which is 0 in a
#: leaf. ``share`` is that of the class 1.
_NODE = np.dtype(
    [("left", np.uint32), ("feature", np.uint16), ("cut", np.uint16), ("share", np.float32)]
)

Table = NDArray[np.uint16]
Tree = NDArray[np.void]


def grow(
    features: Table, targets: NDArray[Any], weights: NDArray[Any], rng: np.random.Generator
) -> Tree:
    """Grow a tree on the rows of positive weight, until no leaf can be split further."""
    rows = np.flatnonzero(weights).astype(np.uint32)
    nodes = np.zeros(2 * len(rows), _NODE)
    weights = weights.astype(np.float64)
    n_tries = math.isqrt(features.shape[1])
    return nodes[: _grow(nodes, features, rows, weights * targets, weights, n_tries, rng)].copy()


@njit(cache=True)
def descend(nodes: Tree, features: Table) -> NDArray[np.float32]:
    """Return the share of the class 1 in the leaf that each row reaches."""
    shares = np.empty(len(features), np.float32)
    places = np.zeros(len(features), np.uint32)
    # All rows take one step at a time, so that the processor can work on several at once.
    moving, n_moving = np.arange(len(features)).astype(np.uint32), len(features)
    while n_moving:
        n_steps, n_moving = n_moving, 0
        for step in range(n_steps):
            row = moving[step]
            node = nodes[places[row]]
            shares[row] = node.share
            places[row] = node.left + (features[row, node.feature] > node.cut)
            moving[n_moving] = row
            n_moving += node.left != 0
    return shares


@njit(cache=True)
def _grow(
    nodes: Tree,
    features: Table,
    order: NDArray[np.uint32],
    ones: NDArray[np.float64],
    weights: NDArray[np.float64],
    n_tries: int,
    rng: np.random.Generator,
) -> int:
    """Fill ``nodes`` and return how many there are. ``ones`` are the weights of the class 1."""
    bounds = np.empty((2, features.shape[1]), np.uint16)
    deck = np.empty(features.shape[1], np.uint32)
    column = np.empty(len(order), np.uint16)
    node_ones, node_weights = np.empty(len(order)), np.empty(len(order))
    n_nodes, pending = 1, [(0, 0, len(order))]
    while pending:
        index, begin, end = pending.pop()
        node, rows = nodes[index], order[begin:end]
        n_ones = total = 0.0
        for place, row in enumerate(rows):
            node_ones[place], node_weights[place] = ones[row], weights[row]
            n_ones += ones[row]
            total += weights[row]
        node.share = n_ones / total
        if n_ones == 0 or n_ones == total:
            continue

        n_varying = _find_varying(features, rows, bounds, deck)
        best = -1.0
        for top in range(min(n_tries, n_varying)):
            drawn = top + int(rng.random() * (n_varying - top))
            feature, deck[drawn] = deck[drawn], deck[top]
            low, high = bounds[0, feature], bounds[1, feature]
            cut = np.uint16(low + int(rng.random() * (high - low)))
            for place, row in enumerate(rows):
                column[place] = features[row, feature]
            right_ones, right = _weigh_above(column[: len(rows)], cut, node_ones, node_weights)
            # The Gini impurity falls as this rises.
            purity = right_ones**2 / right + (n_ones - right_ones) ** 2 / (total - right)
            if purity > best:
                best, node.feature, node.cut = purity, feature, cut

        if n_varying:
            n_left = 0
            for place, row in enumerate(rows):
                rows[place], rows[n_left] = rows[n_left], row
                n_left += features[row, node.feature] <= node.cut
            node.left = n_nodes
            pending.append((n_nodes + 1, begin + n_left, end))
            pending.append((n_nodes, begin, begin + n_left))
            n_nodes += 2
    return n_nodes


@njit(cache=True)
def _find_varying(
    features: Table, rows: NDArray[np.uint32], bounds: Table, varying: NDArray[np.uint32]
) -> int:
    """Fill in each column's bounds over ``rows`` and the columns that vary, and count those."""
    lows, highs = bounds[0], bounds[1]
    lows[:], highs[:] = np.iinfo(np.uint16).max, 0
    for place in range(0, len(rows), 2):
        # Two rows at a time halve the writes.
        row, other = rows[place], rows[min(place + 1, len(rows) - 1)]
        for column in range(len(lows)):
            lows[column] = min(lows[column], features[row, column], features[other, column])
            highs[column] = max(highs[column], features[row, column], features[other, column])
    n_varying = 0
    for column in range(len(lows)):
        varying[n_varying] = column
        n_varying += lows[column] < highs[column]
    return n_varying


@njit(cache=True, fastmath=True)
def _weigh_above(
    values: Table, cut: np.uint16, ones: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[float, float]:
    n_ones = total = 0.0
    for place in range(len(values)):
        n_ones += (values[place] > cut) * ones[place]
        total += (values[place] > cut) * weights[place]
    return n_ones, total
