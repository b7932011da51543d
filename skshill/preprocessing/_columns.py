"""The formula of each feature, as a function of a block of users."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshill.preprocessing._coherence import coherence
from skshill.preprocessing._population import Block, Floats, popularity_ranks

# An item's expected rating counts the site's mean as this many ratings.
_PRIOR_RATINGS = 2
# Spreads are never under a hundredth of their range, so that they can be divided by.
_LEAST_VARIANCE = 1e-4


def centred(block: Block) -> Floats:
    """Each rating less the site's mean, as a share of the scale."""
    return (block.ratings - block.population.mean) / block.population.span


def expected(block: Block) -> Floats:
    """The mean of the item's other `centred` ratings, shrunk towards 0."""
    return block.sum_of_others(centred) / (block.n_others + _PRIOR_RATINGS)


def residual(block: Block) -> Floats:
    """Each rating less the `expected` one."""
    return block.get(centred) - block.get(expected)


def item_mean(block: Block) -> Floats:
    """The mean of all ratings of each rating's item."""
    mean = (block.sum_of_others(centred) + block.get(centred)) / (block.n_others + 1)
    return block.population.mean + mean * block.population.span


def _popularity(block: Block) -> Floats:
    return block.population.get(popularity_ranks)[block.items]


def _spread(block: Block, measure: Callable[[Block], Floats]) -> Floats:
    return np.sqrt(block.variance(block.get(measure)) + _LEAST_VARIANCE)


def _slope(block: Block) -> Floats:
    x, y = block.get(expected), block.get(centred)
    return (block.mean(x * y) - block.mean(x) * block.mean(y)) / _spread(block, expected) ** 2


def _first_time(block: Block) -> NDArray[Any]:
    return block.reduce(np.minimum, block.times)


COLUMNS: dict[str, Callable[[Block], NDArray[Any]]] = {
    "length": lambda block: block.lengths,
    "mean_rating": lambda block: block.mean(block.ratings),
    "mean_item_rating": lambda block: block.mean(item_mean(block)),
    "mean_item_count": lambda block: block.mean(block.n_others + 1),
    "rarity": lambda block: block.mean(-np.log(block.get(_popularity) + 0.01)),
    "popularity_spread": lambda block: _spread(block, _popularity),
    "coherence": coherence,
    "bias": lambda block: block.mean(block.get(residual)),
    "residual_spread": lambda block: _spread(block, residual),
    "slope": _slope,
    "first_time": _first_time,
    "lifetime": lambda block: block.reduce(np.maximum, block.times) - _first_time(block),
}
