"""The fitted ratings, and sums over the company that a rating keeps among them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skshill.profiles import Profiles

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

DAY = 86_400
#: The circles that need no times, and into how many bands each cuts the rating scale.
BANDS = {"item": 1, "side": 2, "vote": 5}
_GRID = 2.0**20
_TICKS = 2**31


def exact(values: Any) -> Floats:
    """Round to a binary grid, on which sums do not depend on the order of their terms."""
    # With an offset of a half, common fractions would lie on the edge between two steps.
    return np.floor(np.multiply(values, _GRID, dtype=np.float64) + 0.4817) / _GRID


class Site:
    """The users seen in ``fit``. It recognises them later by their ratings, never by their ids."""

    def __init__(self, X: Profiles, verdicts: Ints) -> None:
        self.X, self.verdicts = X, verdicts
        prints = _fingerprints(X)
        # Of equal profiles, one without a verdict speaks for all.
        order = np.argsort(verdicts, kind="stable")
        self._rows = order[~pd.Index(prints[order]).duplicated()]
        self._prints = pd.Index(prints[self._rows])
        self.period = None if X.times is None else (X.times.min(), np.ptp(X.times) or 1.0)

    def find(self, X: Profiles) -> Ints:
        """Return the row of the site that each user equals, or -1."""
        places = self._prints.get_indexer(_fingerprints(X))
        return np.where(places < 0, -1, self._rows[places])


def _fingerprints(X: Profiles) -> NDArray[np.uint64]:
    hashes = pd.util.hash_array(X.matrix.indices.astype(np.int64) + 1)
    for values in [X.matrix.data] if X.times is None else [X.matrix.data, X.times]:
        hashes = pd.util.hash_array(hashes ^ (values + 0.0).view(np.uint64))
    return np.diff(np.insert(hashes.cumsum(), 0, 0)[X.matrix.indptr])


class Company:
    """For each rating of some users, the site's other ratings in a circle around it.

    A circle is "item", "side" (the same item and half of the scale), "vote" (the same item and
    fifth of the scale), or a number of days before and after, on the same item.

    Parameters
    ----------
    site : Site
    X : Profiles, default=None
        Users who are not on the site. By default the site's own, who never keep themselves company.
    """

    def __init__(self, site: Site, X: Profiles | None = None) -> None:
        self.site, self.is_own = site, X is None
        self.X = site.X if X is None else X
        self.hosts: Company = self if X is None else Company(site)
        self.lengths = self.X.lengths
        lowest, highest, _ = site.X.scale
        #: From 0 to 1.
        self.ratings = exact(((self.X.matrix.data - lowest) / (highest - lowest or 1)).clip(0, 1))
        self._groups: dict[str, Ints] = {}
        self._windows: dict[float, tuple[Ints, Ints]] = {}
        self._sizes: dict[str | float, Floats] = {}

    def total(self, circle: str | float, values: Floats) -> Floats:
        """Add up `exact` values, of which there is one for each of the site's ratings."""
        if isinstance(circle, str):
            size = BANDS[circle] * self.X.shape[1]
            totals = np.bincount(self.hosts.groups(circle), values, size)[self.groups(circle)]
        else:
            running = np.append(0, values[self.hosts._order].cumsum())
            first, stop = self._window(circle)
            totals = running[stop] - running[first]
        return np.subtract(totals, values if self.is_own else 0.0)

    def size(self, circle: str | float) -> Floats:
        """Count the ratings in each circle."""
        if circle not in self._sizes:
            self._sizes[circle] = self.total(circle, np.ones(self.site.X.matrix.nnz))
        return self._sizes[circle]

    def typical(self, circle: str | float, values: Floats) -> Floats:
        """Average the values in each circle, with the site's mean counted in once."""
        return (self.total(circle, values) + values.mean()) / (self.size(circle) + 1)

    def by_rater(self, values: NDArray[Any]) -> Floats:
        """Give each of the site's ratings the `exact` value of its user."""
        return np.repeat(exact(values), self.hosts.lengths)

    def n_earlier(self) -> Ints:
        """Count the ratings that each one's item had before it."""
        starts = np.searchsorted(self.hosts._sorted_clock, np.arange(self.X.shape[1]) << 32)
        return self._window(0)[0] - starts[self.X.matrix.indices]

    def groups(self, circle: str) -> Ints:
        """Number each rating's circle."""
        if circle not in self._groups:
            n_bands = BANDS[circle]
            # The middle of the scale belongs to the lower side.
            bands = np.maximum(np.ceil(self.ratings * n_bands) - 1, 0).astype(np.intp)
            self._groups[circle] = self.X.matrix.indices.astype(np.intp) * n_bands + bands
        return self._groups[circle]

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> Floats:
        """Reduce one value per rating to one per user, or to 0 for a user without any."""
        reduced, active = np.zeros(len(self.X)), self.lengths > 0
        reduced[active] = operation.reduceat(values, self.X.matrix.indptr[:-1][active])
        return reduced

    def mean(self, values: NDArray[Any]) -> Floats:
        """Average one value per rating over each user."""
        return self.reduce(np.add, exact(values)) / np.maximum(self.lengths, 1)

    def deviation(self, values: Floats) -> Floats:
        """Return the standard deviation over each user."""
        return np.sqrt(self.mean((values - np.repeat(self.mean(values), self.lengths)) ** 2))

    def lifetimes(self) -> Floats:
        """Return the days from each user's first rating to their last."""
        assert self.X.times is not None
        return (self.reduce(np.maximum, self.X.times) - self.reduce(np.minimum, self.X.times)) / DAY

    def _clock(self, days: float = 0) -> Ints:
        """Return numbers that sort the ratings by item and then by time, so many days later."""
        assert self.X.times is not None
        assert self.site.period is not None
        start, span = self.site.period
        ticks = ((self.X.times - start + days * DAY) / span * _TICKS + 1).clip(0, _TICKS + 2)
        return (self.X.matrix.indices.astype(np.int64) << 32) + ticks.astype(np.int64)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self._clock())

    @cached_property
    def _sorted_clock(self) -> Ints:
        return self._clock()[self._order]

    def _window(self, days: float) -> tuple[Ints, Ints]:
        if days not in self._windows:
            # Sorted keys are found many times faster.
            order, clock = self._order, self.hosts._sorted_clock
            first, stop = np.empty((2, len(order)), np.int32)
            first[order] = np.searchsorted(clock, self._clock(-days)[order])
            stop[order] = np.searchsorted(clock, self._clock(days)[order], "right")
            self._windows[days] = first, stop
        return self._windows[days]
