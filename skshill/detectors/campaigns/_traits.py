"""What an account looks like."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from skshill.detectors.campaigns._ballots import Ballots, Floats, mid_ranks
from skshill.detectors.campaigns._coherence import coherence
from skshill.detectors.campaigns._keys import structural_keys
from skshill.detectors.campaigns._twins import find_twins
from skshill.profiles import Profiles

# The traits that a short profile has too, and those that look at the values of ratings.
KNOWN_OF_ALL = ("length", "arrival")
OF_VALUES = ("generous", "erratic", "conforming")
# Bands of length are wide, so that fakes of one length are never most of a band.
_N_BANDS = 3


class Traits:
    """Each user's traits as ranks from 0 to 1, or 0 if a short profile hides it.

    Attributes
    ----------
    ranks : dict of ndarray of shape (n_users,)
        ``obscure``: how seldom others rate the user's items. ``narrow``: how alike those are in
        popularity. ``scattered``: how little their audiences have in common. ``artificial``: these
        three together. ``copied``: the overlap with the user's twin. ``length``: the number of
        ratings. ``arrival`` and ``lifetime``: the time of the first, and from then to the last.
        Only three look at the values of ratings: ``generous`` (the mean above the items' means),
        ``erratic`` (the deviation around that) and ``conforming`` (the slope on the items' means).
    artificial : ndarray of shape (n_users,)
        That trait in median deviations.
    twins : Twins
    first_times : ndarray of shape (n_users,) or None
    period : float
        From the first rating of all to the last.
    """

    def __init__(self, X: Profiles, ballots: Ballots) -> None:
        user_keys, item_keys = structural_keys(X.matrix)
        self.twins = find_twins(X.matrix, user_keys, item_keys)
        lengths, items = X.lengths, X.matrix.indices

        def mean(values: NDArray[Any]) -> Floats:
            return per_user(np.add, values, X) / np.maximum(lengths, 1)

        def deviation(values: Floats) -> Floats:
            return np.sqrt(np.maximum(mean(values**2) - mean(values) ** 2, 0) + 1e-4)

        popularity = ballots.popularity[items]
        centred = (X.matrix.data - ballots.ratings.mean()) / ballots.span
        expected = (np.bincount(items, centred, X.shape[1])[items] - centred) / (
            ballots.counts[items] + 1
        )
        covariance = mean(centred * expected) - mean(centred) * mean(expected)
        together = coherence(X.matrix, ballots, item_keys).clip(0)
        raw = {
            "obscure": -mean(np.log(ballots.popularity + 0.01)[items]),
            "narrow": -deviation(popularity),
            "scattered": -np.log(together + 0.1 * together.mean() + 1e-9),
            "generous": mean(centred - expected),
            "erratic": deviation(centred - expected),
            "conforming": covariance / deviation(expected) ** 2,
        }
        telling = np.flatnonzero(~ballots.is_short)
        scores = {
            name: _standardise(values[telling], lengths[telling]) for name, values in raw.items()
        }
        scores["artificial"] = scores["scattered"] + np.maximum(scores["obscure"], scores["narrow"])
        scores["copied"] = self.twins.likeness[telling]
        self.artificial = np.zeros(len(X))
        self.artificial[telling] = scores["artificial"]

        self.ranks = {name: np.zeros(len(X)) for name in scores}
        for name, values in scores.items():
            # Sums differ in their last digits with the order of their terms. Ties must hold.
            self.ranks[name][telling] = mid_ranks(values.round(6))
        self.ranks["length"] = mid_ranks(lengths)

        self.first_times, self.period = None, 0.0
        if X.times is not None:
            self.first_times, self.period = per_user(np.minimum, X.times, X), np.ptp(X.times)
            self.ranks["arrival"] = mid_ranks(self.first_times)
            self.ranks["lifetime"] = mid_ranks(per_user(np.maximum, X.times, X) - self.first_times)


def per_user(reduction: np.ufunc, values: NDArray[Any], X: Profiles) -> NDArray[Any]:
    """Reduce a value per stored rating to one per user, which is 0 for a user with none."""
    is_active = X.lengths > 0
    reduced = np.zeros(len(X), values.dtype)
    reduced[is_active] = reduction.reduceat(values, X.matrix.indptr[:-1][is_active])
    return reduced


def _standardise(values: Floats, lengths: NDArray[Any]) -> Floats:
    """Measure from the median of users with about as many ratings, in median deviations."""
    if not len(values):
        return values
    sizes, bands = np.log(lengths), (mid_ranks(lengths) * _N_BANDS).astype(np.int8)
    members = [bands == band for band in np.unique(bands)]
    middles = [np.median(sizes[band]) for band in members]

    def typical(of: Floats) -> Floats:
        medians = [np.median(of[band]) for band in members]
        return make_interp_spline(middles, medians, k=min(len(members) - 1, 1))(sizes)

    distances = values - typical(values)
    # Where the bands' middles are close, the line through them soon leaves all reason.
    return distances / np.exp(typical(np.log(np.abs(distances) + 1e-4)).clip(-10, 10))
