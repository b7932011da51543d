"""The classic detection features that need no neighbours.

A user's targets are the items with their highest rating (push) or their lowest (nuke), and the
others are fillers.
"""

from functools import partial

import numpy as np

from skshill.preprocessing._measures import Formula, deviation, item_count
from skshill.preprocessing._population import Block, Floats, Mask, Population

_EXTREMES = {"push": np.maximum, "nuke": np.minimum}


def _weighted_deviation(block: Block) -> Floats:
    return block.get(deviation) / block.get(item_count)


def _length_var(block: Block) -> Floats:
    n_users, mean, scatter = block.population.get(_length_moments)
    # Welford's update of a mean and a sum of squares.
    gap = block.lengths - mean
    new_gap = gap * n_users / (n_users + block.is_new)
    scatter = scatter + block.is_new * gap * new_gap
    return (block.lengths > 0) * np.abs(new_gap) / np.where(scatter > 0, scatter, np.inf)


def _length_moments(population: Population) -> tuple[int, float, float]:
    lengths = population.X.lengths[population.X.lengths > 0]
    return len(lengths), lengths.mean(), lengths.var() * len(lengths)


def _gap(block: Block, intent: str) -> Floats:
    """Return each rating's distance from that of the user's targets."""
    return np.abs(block.ratings - block.repeat(block.reduce(_EXTREMES[intent], block.ratings)))


def _is_target(block: Block, intent: str) -> Mask:
    return block.get(_gap, intent) == 0


def _n_targets(block: Block, intent: str) -> Floats:
    return block.sum(block.get(_is_target, intent))


def _filler_mean(block: Block, intent: str, values: Floats) -> Floats:
    return block.sum(values) / np.maximum(block.lengths - block.get(_n_targets, intent), 1)


def _fmv(intent: str, block: Block) -> Floats:
    return _filler_mean(block, intent, block.get(deviation) ** 2 * ~block.get(_is_target, intent))


def _fmtd(intent: str, block: Block) -> Floats:
    return _filler_mean(block, intent, block.get(_gap, intent))


def _tmf(intent: str, block: Block) -> Floats:
    focus = (block.sum_of_others(_is_target, intent) + 1) * block.get(_is_target, intent)
    n_targets = block.population.total(_is_target, intent)
    return block.reduce(np.maximum, focus) / (
        n_targets + block.is_new * block.get(_n_targets, intent)
    )


def _popularity_range(block: Block) -> Floats:
    counts = block.get(item_count)
    return block.reduce(np.maximum, counts) - block.reduce(np.minimum, counts)


def _popularity_quartile(block: Block) -> Floats:
    # One sort of the whole block orders each user's counts.
    offsets = np.arange(len(block.lengths)) << 32
    ordered = np.sort(block.repeat(offsets) + block.get(item_count).astype(np.int64))
    places = block.lengths.cumsum() - block.lengths + (block.lengths - 1) // 4
    return np.where(block.lengths > 0, np.append(ordered, 0)[places] - offsets, 0.0)


CLASSIC: dict[str, Formula] = {
    "rdma": lambda block: block.mean(block.get(_weighted_deviation)),
    "wdma": lambda block: block.mean(block.get(_weighted_deviation) / block.get(item_count)),
    "wda": lambda block: block.sum(block.get(_weighted_deviation)),
    "length_var": _length_var,
    **{
        f"{name}_{intent}": partial(formula, intent)
        for name, formula in [("fmv", _fmv), ("fmtd", _fmtd), ("tmf", _tmf)]
        for intent in _EXTREMES
    },
    "popularity_mean": lambda block: block.mean(block.get(item_count)),
    "popularity_range": _popularity_range,
    "popularity_quartile": _popularity_quartile,
}
