"""The rating scale."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

# Ratings that were stored as float32 miss their grid by a few parts in a million.
_TOLERANCE_IN_STEPS = 1e-3
_MOST_STEPS = 10_000


class Scale(NamedTuple):
    """The values that a rating can take.

    Attributes
    ----------
    lowest, highest : float
        The ends of the scale.
    step : float
        The distance between neighbouring ratings, or 0 on a continuous scale.

    Examples
    --------
    >>> Scale.infer([0.5, 2, 4.5, 5])
    Scale(lowest=0.5, highest=5.0, step=0.5)
    """

    lowest: float
    highest: float
    step: float

    @classmethod
    def infer(cls, ratings: ArrayLike) -> Self:
        """Return the shortest and coarsest scale that holds all of ``ratings``."""
        values = np.sort(pd.unique(np.asarray(ratings, dtype=np.float64)))
        if values.size == 0:
            return cls(0.0, 0.0, 0.0)
        return cls(float(values[0]), float(values[-1]), _grid_step(values))

    def snap(self, values: ArrayLike) -> NDArray[np.float64]:
        """Return the rating on this scale that is nearest to each of ``values``."""
        ratings = np.asarray(values, dtype=np.float64)
        if self.step:
            steps = np.rint((ratings - self.lowest) / self.step)
            # Rounding makes 3 * 0.1 the same number as a 0.3 that was read from a file.
            ratings = np.round(self.lowest + steps * self.step, 12)
        return np.clip(ratings, self.lowest, self.highest)


def check_scale(scale: tuple[float, float, float] | None, ratings: NDArray[np.float64]) -> Scale:
    """Return the stated scale once it is known to hold ``ratings``, or else infer one."""
    if scale is None:
        return Scale.infer(ratings)
    if np.shape(scale) != (3,):
        raise ValueError(f"scale must be (lowest, highest, step), such as (1, 5, 1); got {scale}.")
    stated = Scale(*map(float, scale))
    if not (np.isfinite(stated).all() and stated.lowest <= stated.highest and stated.step >= 0):
        raise ValueError(f"scale needs finite lowest <= highest and step >= 0; got {stated}.")
    if ratings.size and (ratings.min() < stated.lowest or ratings.max() > stated.highest):
        raise ValueError(
            f"The ratings run from {ratings.min():g} to {ratings.max():g}, outside {stated}."
        )
    return stated


def _grid_step(values: NDArray[np.float64]) -> float:
    """Return the step of the grid that sorted, distinct values lie on, or 0 if there is none."""
    if values.size == 1:
        return 0.0
    offsets = values - values[0]
    smallest_gap = np.diff(values).min()
    # A small table may hold no two neighbouring ratings, so fractions of the gap count too.
    for parts in range(1, 6):
        n_steps = np.rint(offsets[-1] / smallest_gap * parts)
        if n_steps > _MOST_STEPS:
            break
        steps = offsets / offsets[-1] * n_steps
        if np.abs(steps - np.rint(steps)).max() < _TOLERANCE_IN_STEPS:
            return float(offsets[-1] / n_steps)
    return 0.0
