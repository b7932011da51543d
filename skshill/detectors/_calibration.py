"""Split conformal calibration: false alarms are controlled by the scores of genuine users.

Those users must be typical, and held out of training. A higher score is more suspicious.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binom, false_discovery_control

from skshill._sklearn import Interval, validate_params
from skshill.profiles import Profiles

FALSE_ALARM_RATE = [Interval(Real, 0, 1, closed="neither"), None]
# This share of genuine users is held out, but no more than would give this many false alarms.
_HELD_OUT_SHARE, _ENOUGH_ALARMS = 0.2, 10
# Keeps a score on the genuine side, whatever the rounding.
_MARGIN = 1e-4


def conformal_p_values(scores: Any, genuine: Any) -> NDArray[np.float64]:
    """Return (1 + k) / (1 + n) for each score, where k of the n ``genuine`` ones are as high."""
    return (len(genuine) + 1 - np.searchsorted(np.sort(genuine), scores)) / (len(genuine) + 1)


def conformal_threshold(genuine: NDArray[Any], rate: float, *, lenient: bool = False) -> Any:
    """Return the score of each column above which p <= ``rate``, or if there is none, the highest.

    A ``lenient`` one lets as many ``genuine`` scores exceed it as ``rate`` would in 95% of samples.
    """
    n = len(genuine)
    n_above = int(binom.ppf(0.95, n, rate)) if lenient else int(rate * (n + 1)) - 1
    return np.sort(genuine, axis=0)[-1 - np.clip(n_above, 0, n - 1)]


@validate_params({"rate": FALSE_ALARM_RATE[:1]}, prefer_skip_nested_validation=True)
def conformal_flags(scores: ArrayLike, genuine: ArrayLike, rate: float) -> NDArray[np.bool_]:
    """Flag ``scores`` at a false discovery ``rate``, by Benjamini-Hochberg on conformal p-values.

    ``genuine`` holds the scores of typical genuine users who were held out of training.

    >>> conformal_flags([0.5, 200, 300], genuine=range(100), rate=0.1).tolist()
    [False, True, True]
    """
    if any(np.ndim(part) != 1 or np.isnan(part).any() for part in (scores, genuine)):
        raise ValueError("scores and genuine must each hold one number per user, and no NaN.")
    return false_discovery_control(conformal_p_values(scores, genuine)) <= rate


class Calibration:
    """Holds a classifier to a false alarm ``rate``, if most attackers in ``X`` are planted.

    Such a model may memorise the genuine users of a sparse site and flag many new ones. Scores are
    positive for ``classes_[1]``, and ``sign`` is 1 if that is the attack class, or else -1.
    """

    def __init__(
        self, X: Profiles, y: NDArray[Any], weights: NDArray[Any], rate: float | None, seed: int = 0
    ) -> None:
        self.sign, self.rate, self.min_length, self.held_out = 1, 0.0, 0, np.zeros(len(X), bool)
        is_attack = np.isin(y, y[X.injected][:1])
        if rate is None or not is_attack.any() or X.injected[is_attack].mean() < 0.5:
            return
        genuine = np.flatnonzero(~is_attack & (weights > 0))
        n_held_out = int(min(_HELD_OUT_SHARE * len(genuine), _ENOUGH_ALARMS / rate))
        self.held_out[np.random.default_rng(seed).choice(genuine, n_held_out, replace=False)] = True
        self.sign = 1 if y[is_attack][0] == np.unique(y)[-1] else -1
        self.rate, self.min_length = rate, max(math.ceil(X.lengths.min() / 2), 1)

    def offset(self, genuine: NDArray[np.float64]) -> float:
        """Return what to add to every score to keep to the rate. It never adds suspicion."""
        # On a small site, one odd user would set a strict threshold for all.
        threshold = float(conformal_threshold(self.sign * genuine, self.rate, lenient=True))
        return -self.sign * max(threshold + _MARGIN * (1 + abs(threshold)), 0)

    def clear_short(self, scores: NDArray[np.float64], X: Profiles) -> NDArray[np.float64]:
        """Score users far shorter than any in training as genuine: no held-out one is like them."""
        cleared = self.sign * np.minimum(self.sign * scores, -_MARGIN)
        return np.where(X.lengths < self.min_length, cleared, scores)
