"""Telling a campaign's accounts from the genuine users who cast the same vote."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from skshill.detectors.campaigns._ballots import Floats, Ints, Mask

_N_BINS = 128
_GRID = np.arange(_N_BINS)
# Kernels that may smooth a trait, as wide as so many bins. The last leaves the trait out.
_WIDTHS = np.array([0.3, 1, 2, 4, 8, 16, 32, np.inf])
_KERNELS = np.exp(-0.5 * ((_GRID[:, None] - _GRID) / _WIDTHS[:, None, None]) ** 2)
# How many of the item's other raters the site's users as a whole count for.
_PRIOR_RATERS = 50
# In any one trait, about this many of a campaign's accounts and this share more look like anyone.
_STRAYS, _STRAY_SHARE = 0.5, 0.01
_N_PASSES = 6


class Population:
    """Every user's traits in bins, of shape (n_traits, n_users), and how full those are."""

    def __init__(self, ranks: dict[str, Floats], lengths: Ints) -> None:
        # Naive Bayes would count the parts of "artificial" twice.
        names = [name for name in ranks if name != "artificial"]
        self.bins = np.array([(ranks[name] * _N_BINS).astype(np.uint8) for name in names])
        # A long profile is likelier to hold any one item.
        self._weights = lengths.astype(np.float64)
        self._mass = _histograms(self.bins, self._weights)

    def genuine(self, voters: Ints, others: Ints) -> Floats:
        """Return how an item's genuine raters spread over the bins, given its non-voters."""
        rest = self._mass - _histograms(self.bins[:, voters], self._weights[voters])
        rest = rest / (rest[0].sum() + 1) + 0.1 / _N_BINS
        seen = _histograms(self.bins[:, others], np.ones(len(others)))
        kernel = _KERNELS[3]
        mass = rest * (_PRIOR_RATERS + (seen / (rest @ kernel)) @ kernel)
        return mass / mass.sum(axis=1, keepdims=True)


class Likeness(NamedTuple):
    """Naive Bayes: for each trait and bin, the log of the fakes' density over the genuine one."""

    log_ratios: Floats
    log_prior: float

    @classmethod
    def fit(cls, bins: NDArray[np.uint8], seeds: Mask, genuine: Floats) -> tuple[Self, Floats]:
        """Fit to one vote's voters by EM from the ``seeds``, and return their log odds too.

        Each voter is judged by the others alone, so that nobody vouches for their own guilt.
        """
        beliefs, traits = seeds.astype(np.float64), np.arange(len(bins))
        reach = np.take_along_axis(genuine @ _KERNELS, bins[None], axis=2)
        for _ in range(_N_PASSES):
            total, own = beliefs.sum(), beliefs / reach
            strays = _STRAYS + _STRAY_SHARE * total
            sums = _histograms(bins, beliefs) / (genuine @ _KERNELS) @ _KERNELS
            others = (np.take_along_axis(sums, bins[None], axis=2) - own).clip(0)
            left_out = np.log((others + strays) / (total - beliefs + strays))
            best = (left_out @ beliefs).round(7).argmax(axis=0)
            log_prior = np.log((total + 1) / (len(beliefs) - total + 1))
            log_odds = log_prior + left_out[best, traits].sum(axis=0)
            beliefs = expit(log_odds)
        return cls(np.log((sums[best, traits] + strays) / (total + strays)), log_prior), log_odds

    def log_ratio(self, bins: NDArray[np.uint8]) -> Floats:
        """Return how much likelier each user's traits are for a fake, as a log."""
        return np.sum([row[at] for row, at in zip(self.log_ratios, bins, strict=True)], axis=0)


def _histograms(bins: NDArray[np.uint8], weights: Floats) -> Floats:
    return np.array([np.bincount(row, weights, _N_BINS) for row in bins], np.float64)
