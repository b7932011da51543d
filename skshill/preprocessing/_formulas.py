"""The classic detection features that need no neighbours."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skshill.preprocessing._rows import Floats, Rows

FEATURES = (
    *("rdma", "wdma", "wda", "degsim", "length_var"),
    *("fmv_push", "fmv_nuke", "fmtd_push", "fmtd_nuke", "tmf_push", "tmf_nuke"),
    *("popularity_mean", "popularity_range", "popularity_quartile"),
)

# What is added up for each item. A user's highest ratings may be aimed at a push target, and their
# lowest at a nuke target; the others are fillers.
_COUNT, _SUM, _PUSHED, _NUKED = range(4)


class Population(NamedTuple):
    """What the formulas need to know about the training users."""

    #: Of shape (n_items + 1, 4). The last row stays 0, and stands for every item that is new.
    items: Floats
    n_pushed: float
    n_nuked: float
    n_users: int
    mean_length: float
    length_scatter: float

    @classmethod
    def of(cls, rows: Rows, n_items: int) -> Self:
        items = _add_up(rows, n_items)
        lengths = np.diff(rows.starts)
        lengths = lengths[lengths > 0]
        targeted = items[:, _PUSHED].sum(), items[:, _NUKED].sum()
        return cls(items, *targeted, len(lengths), lengths.mean(), lengths.var() * len(lengths))


@njit(cache=True)
def _add_up(rows: Rows, n_items: int) -> Floats:
    items = np.zeros((n_items + 1, 4))
    for user in range(len(rows.starts) - 1):
        lowest, highest = _extremes(rows, user)
        for stored in range(rows.starts[user], rows.starts[user + 1]):
            item, rating = rows.columns[stored], rows.values[stored]
            items[item, _COUNT] += 1
            items[item, _SUM] += rating
            items[item, _PUSHED] += rating == highest
            items[item, _NUKED] += rating == lowest
    return items


@njit(cache=True, error_model="numpy")
def describe(
    rows: Rows, is_new: NDArray[np.bool_], population: Population, wanted: NDArray[np.intp]
) -> Floats:
    """Return the ``wanted`` columns of `FEATURES`, with 0 for DegSim.

    A user who ``is_new`` is counted into the population, alone.
    """
    table = np.zeros((len(is_new), len(wanted)))
    items, new_item = population.items, np.uint32(len(population.items) - 1)
    popularity = np.empty(len(items), np.int32)
    for user, own in enumerate(is_new):
        first, end = rows.starts[user], rows.starts[user + 1]
        length = int(np.intp(end - first))
        if length == 0:
            continue
        if length > len(popularity):
            popularity = np.empty(2 * length, np.int32)

        lowest, highest = _extremes(rows, user)
        wda = wdma = 0.0
        push = nuke = (0.0, 0.0, 0.0, 0.0)
        for stored in range(first, end):
            item, rating = min(rows.columns[stored], new_item), rows.values[stored]
            count = items[item, _COUNT] + own
            popularity[stored - first] = count
            weight = 1 / count
            deviation = abs(rating - (items[item, _SUM] + own * rating) * weight)
            wda += deviation * weight
            wdma += deviation * weight**2
            push = _tally(push, highest - rating, deviation, items[item, _PUSHED])
            nuke = _tally(nuke, rating - lowest, deviation, items[item, _NUKED])

        fmv_push, fmtd_push, tmf_push = _model_features(push, length, own, population.n_pushed)
        fmv_nuke, fmtd_nuke, tmf_nuke = _model_features(nuke, length, own, population.n_nuked)
        features = (
            *(wda / length, wdma / length, wda, 0.0, _length_var(length, own, population)),
            *(fmv_push, fmv_nuke, fmtd_push, fmtd_nuke, tmf_push, tmf_nuke),
            *_degree_sad(popularity, length),
        )
        for column in range(len(wanted)):
            table[user, column] = features[wanted[column]]
    return table


@njit(cache=True, inline="always")
def _extremes(rows: Rows, user: int) -> tuple[float, float]:
    lowest, highest = np.inf, -np.inf
    for stored in range(rows.starts[user], rows.starts[user + 1]):
        lowest, highest = min(lowest, rows.values[stored]), max(highest, rows.values[stored])
    return lowest, highest


@njit(cache=True)
def _tally(so_far: Any, gap: float, deviation: float, times_targeted: float) -> Any:
    """Take in a rating that is ``gap`` short of the user's extreme, and so a filler if above 0."""
    n_fillers, squares, gaps, focus = so_far
    is_filler = np.float64(gap > 0)
    focus = max(focus, (1 - is_filler) * times_targeted)
    return n_fillers + is_filler, squares + is_filler * deviation**2, gaps + gap, focus


@njit(cache=True, error_model="numpy")
def _model_features(tally: Any, length: int, own: bool, n_targeted: float) -> tuple[float, ...]:
    """Return the filler mean variance, filler mean target difference and target model focus."""
    n_fillers, squares, gaps, focus = tally
    tmf = (focus + own) / (n_targeted + own * (length - n_fillers))
    return squares / max(n_fillers, 1), gaps / max(n_fillers, 1), tmf


@njit(cache=True)
def _length_var(length: int, own: bool, population: Population) -> float:
    # Welford's update of a mean and a sum of squares.
    gap = length - population.mean_length
    new_gap = gap * population.n_users / (population.n_users + own)
    scatter = population.length_scatter + own * gap * new_gap
    return abs(new_gap) / scatter if scatter else 0.0


@njit(cache=True)
def _degree_sad(popularity: NDArray[np.int32], length: int) -> tuple[float, ...]:
    """Return the mean, the range and the lower quartile of the first ``length`` values."""
    total, least, most = 0, popularity[0], popularity[0]
    for place in range(length):
        total += popularity[place]
        least, most = min(least, popularity[place]), max(most, popularity[place])
    # Bisection is quicker than a sort, as a processor counts many values at a time.
    low, high = least, most if length > 4 else least
    while low < high:
        middle, n_below = np.int32((low + high) // 2), np.int32(0)
        for place in range(length):
            n_below = np.int32(n_below + (popularity[place] <= middle))
        low, high = (low, middle) if 4 * n_below >= length else (np.int32(middle + 1), high)
    return total / length, float(most - least), float(low)
