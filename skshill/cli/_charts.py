"""The geometry of the report's charts, in percent of the plot, so that they fit any screen."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skshill.cli._files import day
from skshill.profiles import Scale

_MOST_LEVELS = 11
_N_PERIODS = 60
_N_LINE_POINTS = 240
_LARGEST_RADIUS, _SMALLEST_RADIUS = 17, 2.2


class Bubble(NamedTuple):
    """The ratings of one level that one side gave in one period."""

    x: float
    y: float
    radius: float
    is_campaign: bool
    n_ratings: int


class Timeline(NamedTuple):
    bubbles: list[Bubble]
    #: The points of the running mean, with the campaign's ratings and without them.
    mean_with: str
    mean_without: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


class Bar(NamedTuple):
    label: str
    n_others: int
    n_campaign: int
    #: The width of one rating.
    unit: float


def levels_of(scale: Scale) -> np.ndarray:
    """Return the ratings that a chart tells apart: all of them, unless there are too many."""
    span = scale.highest - scale.lowest
    n_levels = round(span / scale.step) + 1 if scale.step else _MOST_LEVELS
    return np.linspace(scale.lowest, scale.highest, min(n_levels, _MOST_LEVELS) if span else 1)


def bars(ratings: pd.DataFrame, scale: Scale) -> list[Bar]:
    """Count an item's ratings by level, the highest first. ``ratings`` is as for `timeline`."""
    levels = levels_of(scale)
    places, is_campaign = _nearest(levels, ratings["rating"]), ratings["is_campaign"].to_numpy()
    others, campaign = (
        np.bincount(places[side], minlength=len(levels)) for side in (~is_campaign, is_campaign)
    )
    unit = 100 / (others + campaign).max()
    rows = zip(levels[::-1], others[::-1], campaign[::-1], strict=True)
    return [Bar(f"{level:.3g}", n_others, n_theirs, unit) for level, n_others, n_theirs in rows]


def timeline(ratings: pd.DataFrame, scale: Scale) -> Timeline:
    """Lay out one item's ratings, given as the columns time, rating and is_campaign."""
    ratings, levels = ratings.sort_values("time"), levels_of(scale)
    first, last = ratings["time"].iloc[[0, -1]].astype(float)

    def height(rating: Any) -> Any:
        return 100 * (scale.highest - rating) / (scale.highest - scale.lowest or 1)

    x = 100 * (ratings["time"] - first) / (last - first) if last > first else 50.0
    ratings = ratings.assign(x=x, y=height(levels[_nearest(levels, ratings["rating"])]))
    period = (ratings["x"] * _N_PERIODS / 100).round().rename("period")
    groups = ratings.groupby(["is_campaign", "y", period])["x"].agg(["mean", "size"])
    growth = min(_LARGEST_RADIUS / np.sqrt(groups["size"].max()), 3)
    bubbles = [
        Bubble(middle, y, max(growth * np.sqrt(size), _SMALLEST_RADIUS), is_campaign, size)
        for (is_campaign, y, _), middle, size in groups.itertuples()
    ]

    def running_mean(rows: pd.DataFrame) -> str:
        line = pd.DataFrame({"x": rows["x"], "y": height(rows["rating"].expanding().mean())})
        line = line.groupby((line["x"] * _N_LINE_POINTS / 100).round()).last()
        # A mean holds until the next rating, so the line moves in steps.
        ends = [*line["x"], 100][1:]
        return " ".join(
            f"{x:.1f},{y:.1f} {end:.1f},{y:.1f}"
            for x, y, end in zip(line["x"], line["y"], ends, strict=True)
        )

    return Timeline(
        bubbles,
        running_mean(ratings),
        running_mean(ratings[~ratings["is_campaign"]]),
        [(at, day(first + (last - first) * at / 100)) for at in (0, 50, 100)],
        [(height(level), f"{level:.3g}") for level in levels],
    )


def _nearest(levels: np.ndarray, ratings: pd.Series) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, ratings.to_numpy())
