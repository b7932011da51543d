"""Telling a generated profile on its own, whatever kind of attack the verdicts show."""

import numpy as np
from scipy.special import logsumexp

from skshill._sampling import draw_distinct
from skshill.detectors._calibration import conformal_threshold
from skshill.detectors.shilling._models import Logistic, thin
from skshill.detectors.shilling._site import Company, Site
from skshill.detectors.shilling._sums import Floats, Ints, Mask

# Each kind of decoy draws evenly from a share of the most rated items, with best sellers or not.
_KINDS = [(1, False), (1, True), (0.4, False), (0.2, False), (0.1, False), (0.05, False)]
_N_BEST_SELLERS, _BEST_SELLER_SHARE = 10, 0.03
# Now and then it takes another item, as for a target.
_STRAY_SHARE = 0.01
# The quantiles of popularity that part the items into bands.
_BANDS = [0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98]
_FEWEST_USERS, _MOST_USERS, _MOST_DECOYS = 200, 5000, 600
_PENALTY = 0.04
# The odds that a later user is generated, lowered until at most this share of the site seems so.
_PRIOR_ODDS, _FALSE_ALARMS = 0.1, 0.001
# Negative log-odds are tripled, or every profile that is too short to tell would get the prior.
_FADE = 3


class Decoys:
    """Tells the site's users from decoys: profiles as long as theirs, of items drawn at random.

    Generators differ most in their ratings and times, so only the items' popularity counts.

    Parameters
    ----------
    site : Site
    trusted : ndarray of bool of shape (n_site_users,)
        The users whom nothing accuses. If they are few, nobody is ever taken for a decoy.
    hashes : ndarray of shape (n_site_users,)
        By which a sample of them is drawn.
    """

    def __init__(self, site: Site, trusted: Mask, hashes: Ints) -> None:
        self._models: list[Logistic] = []
        rows = np.flatnonzero(trusted & (site.lengths > 0))
        if len(rows) < _FEWEST_USERS:
            return
        popularity = np.sort(site.counts["item"][site.counts["item"] > 0])[::-1]
        self._edges = np.quantile(popularity, _BANDS)
        sample = site.some(np.isin(np.arange(len(site.X)), thin(rows, hashes, _MOST_USERS)))
        sizes = np.log1p(np.sort(sample.lengths))
        self._units = sizes.mean(), sizes.std() + 0.1
        real = self._table(sample.size("item"), sample.lengths)

        lengths, rng = site.lengths[thin(rows, hashes, _MOST_DECOYS)], np.random.default_rng(0)
        y = np.arange(len(real) + len(lengths)) >= len(real)
        for kind in _KINDS:
            ranks = draw_distinct(lengths, _weights(len(popularity), *kind), rng)
            table = np.concatenate([real, self._table(popularity[ranks], lengths)])
            self._models.append(Logistic.fit(table, y, 1, _PENALTY))
        prior = np.log(_PRIOR_ODDS * len(real) / len(lengths) / len(_KINDS))
        self._offset = min(prior, -conformal_threshold(self._likeness(real), _FALSE_ALARMS) - 1e-6)

    def log_odds(self, company: Company) -> Floats:
        """Return the log-odds that each user is generated."""
        if not self._models:
            return np.full(len(company.X), -np.inf)
        odds = self._likeness(self._table(company.size("item"), company.lengths)) + self._offset
        return np.where(company.lengths > 0, np.minimum(odds, _FADE * odds), -np.inf)

    def _likeness(self, table: Floats) -> Floats:
        return logsumexp([model.decision_function(table) for model in self._models], axis=0)

    def _table(self, popularity: Floats, lengths: Ints) -> Floats:
        """Return the root of each band's share of a profile, also scaled by the length."""
        shape = len(lengths), len(_BANDS) + 1
        users = np.repeat(np.arange(len(lengths)), lengths)
        cells = np.ravel_multi_index((users, np.searchsorted(self._edges, popularity)), shape)
        counts = np.bincount(cells, None, shape[0] * shape[1]).reshape(shape)
        roots = np.sqrt(counts / np.maximum(lengths, 1)[:, None])
        sizes = (np.log1p(lengths)[:, None] - self._units[0]) / self._units[1]
        return np.hstack([sizes, roots, sizes * roots])


def _weights(n_items: int, share: float, has_best_sellers: bool) -> Floats:
    """Return how likely a kind of decoy is to draw each item, the most rated first."""
    weights = np.where(np.arange(n_items) < share * n_items, 1, _STRAY_SHARE * share)
    weights[:_N_BEST_SELLERS] += has_best_sellers * _BEST_SELLER_SHARE * n_items
    return weights
