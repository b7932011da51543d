"""Signs of real spam that prove nothing, and so only rank the users."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skshill.detectors.campaigns._ballots import Ballots, Floats, quantile_edges
from skshill.detectors.campaigns._traits import per_user
from skshill.profiles import Profiles

_COMPANY_WEIGHT = 8
_N_EPOCHS = 32


class Signs:
    """The item statistics of a population, against which its users or new ones are measured.

    Attributes
    ----------
    fitted : DataFrame of shape (n_users, 3)
        ``throwaway`` is 1 over the number of ratings. ``sway`` is how extreme, how far from the
        others and how early the ratings are, over that number. ``company`` is how far above the
        site's mean others rate the items of the people who rated the user's items.
    """

    def __init__(self, X: Profiles, ballots: Ballots) -> None:
        self._counts, self._totals, self._mean = ballots.counts, ballots.totals, ballots.mean
        self._low, self._span = ballots.level_values[0], ballots.span
        self._deviation = max(ballots.ratings.std(), 1e-6 * self._span)
        self._epochs = None
        if ballots.times is not None:
            self._epochs = quantile_edges(ballots.times, _N_EPOCHS)
            cells = ballots.items.astype(np.intp) * _N_EPOCHS + np.digitize(
                ballots.times, self._epochs
            )
            counts = np.bincount(cells, minlength=(X.shape[1] + 1) * _N_EPOCHS).reshape(
                -1, _N_EPOCHS
            )
            self._earlier = (counts.cumsum(axis=1) - counts / 2).astype(np.float32)

        items, lengths = X.matrix.indices, np.repeat(X.lengths, X.lengths)
        others = self._others_mean(X, is_fitted=True)
        lift = (others - self._mean) / self._deviation
        # Each rater brings the praise of their other items.
        brought = (np.repeat(per_user(np.add, lift, X), X.lengths) - lift) / lengths
        self._company = np.bincount(items, brought, X.shape[1])
        self.fitted = self._describe(
            X, others, (self._company[items] - brought) / self._counts[items]
        )

    def of_new(self, X: Profiles) -> pd.DataFrame:
        """Measure users who are not in the population. Items beyond its own have no raters."""
        company = _look_up(self._company, X) / (_look_up(self._counts, X) + 1)
        return self._describe(X, self._others_mean(X, is_fitted=False), company)

    def _others_mean(self, X: Profiles, *, is_fitted: bool) -> Floats:
        """Return the mean of each rating's item without it, with one of the site's mean added."""
        totals = _look_up(self._totals, X) - is_fitted * X.matrix.data + self._mean
        return totals / (_look_up(self._counts, X) + (not is_fitted))

    def _describe(self, X: Profiles, others: Floats, company: Floats) -> pd.DataFrame:
        ratings, lengths = X.matrix.data, np.maximum(X.lengths, 1)
        extreme = np.minimum((2 * (ratings - self._low) / self._span - 1) ** 2, 1)
        distance = np.minimum(np.abs(ratings - others) / self._span, 1)
        sway = (extreme + distance) * 4 / np.log(self._n_earlier(X) + 4)
        # One item says little about the company that a user keeps.
        company = (per_user(np.add, company, X) / lengths).clip(-1, 1) * (1 - 1 / lengths)
        columns = {
            "throwaway": (X.lengths > 0) / lengths,
            "sway": per_user(np.add, sway, X) / lengths**2.0,
            "company": _COMPANY_WEIGHT * company,
        }
        return pd.DataFrame(columns)

    def _n_earlier(self, X: Profiles) -> Floats:
        """Return about how many ratings each item had by then, or half of all without times."""
        if self._epochs is None or X.times is None:
            return _look_up(self._counts, X) / 2
        items = np.minimum(X.matrix.indices, len(self._counts))
        return self._earlier[items, np.digitize(X.times, self._epochs)].astype(np.float64)


def _look_up(by_item: NDArray[np.number], X: Profiles) -> Floats:
    return np.pad(by_item, (0, X.shape[1] - len(by_item)))[X.matrix.indices]
