"""What keeps a classifier that learns from planted fakes from accusing genuine users.

On sparse data fakes hardly differ from real users, so a model memorises the training users and
flags a good share of all others. And where every real profile is long, it may learn that having
rated little is suspicious.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from skshill._sklearn import Interval
from skshill.profiles import Profiles

FALSE_ALARM_RATE = [Interval(Real, 0, 1, closed="neither"), None]

_HELD_OUT_SHARE = 0.2
# Enough held-out users for this many false alarms place the threshold well.
_ENOUGH_ALARMS = 10
# Keeps a score on the genuine side, whatever the rounding.
_MARGIN = 1e-4


@dataclass(frozen=True)
class Caution:
    """Corrects scores that are positive for ``classes_[1]``. By default it changes nothing."""

    #: 1 if ``classes_[1]`` is the attack class, and else -1.
    sign: int = 1
    rate: float = 0
    fewest_ratings: int = 0

    @classmethod
    def plan(
        cls, X: Profiles, labels: NDArray[Any], weights: NDArray[Any], rate: float | None, seed: int
    ) -> tuple[Self, NDArray[np.bool_]]:
        """Return the caution that ``X`` calls for, and which users to hold out of training."""
        held_out = np.zeros(len(X), bool)
        if rate is None or not X.injected.any():
            return cls(), held_out
        attack = labels[X.injected][0]
        if X.injected[labels == attack].mean() < 0.5:
            return cls(), held_out
        real = np.flatnonzero((labels != attack) & (weights > 0))
        n_held_out = int(min(_HELD_OUT_SHARE * len(real), _ENOUGH_ALARMS / rate))
        held_out[np.random.default_rng(seed).choice(real, n_held_out, replace=False)] = True
        sign = 1 if attack == np.unique(labels)[-1] else -1
        return cls(sign, rate, max(math.ceil(X.lengths.min() / 2), 1)), held_out

    def shift(self, held_out_scores: NDArray[np.float64]) -> float:
        """Return what to add to every score to keep to ``rate``. It never adds suspicion."""
        # Allowing for chance spares a small site a threshold that one odd user sets for all.
        n_users = len(held_out_scores)
        n_allowed = min(int(binom.ppf(0.95, n_users, self.rate)), n_users - 1)
        edge = float(np.sort(self.sign * held_out_scores)[-1 - n_allowed])
        return -self.sign * max(edge + _MARGIN * (1 + abs(edge)), 0)

    def spare_newcomers(self, scores: NDArray[np.float64], X: Profiles) -> NDArray[np.float64]:
        """Put users who are far shorter than anyone in training on the genuine side."""
        spared = self.sign * np.minimum(self.sign * scores, -_MARGIN)
        return np.where(X.lengths < self.fewest_ratings, spared, scores)
