"""What can be said of a user without labels and without naming an item."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from numpy.typing import NDArray

from skshill.detectors.shilling._site import DAY, Company, Floats, Mask, Site, exact
from skshill.preprocessing import ProfileFeatures

Table = NDArray[np.float32]

# A user is also described by these traits of those who rated the same items.
_PASSED_ON = ["length", "rating", "rating deviation", "top share", "popularity", "item mean"]
_BURST_DAYS = (1, 30)
# No trait counts for more than this many standard deviations.
_FURTHEST = 5


class Traits:
    """Describes users in standard units of the site. Where there are times, the last is the date.

    Parameters
    ----------
    company : Company
        Of the site's own users.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users, n_traits)
    """

    def __init__(self, company: Company) -> None:
        self._classic = ProfileFeatures(exclude=["degsim"]).fit(company.X)
        self._passed_on: dict[str, Floats] = {}
        self._units: dict[str, tuple[float, float]] = {}
        self._sizes: dict[str, float] = {}
        self.fitted = self.describe(company)

    def describe(self, company: Company) -> Table:
        """Return a row per user."""
        columns = []
        for name, raw in self._measure(company):
            values = exact(raw)
            if name in _PASSED_ON:
                self._passed_on.setdefault(name, values)
            if name not in self._units:
                mean = values.mean()
                self._units[name] = mean, np.sqrt(exact((values - mean) ** 2).mean()) + 1e-3
            mean, deviation = self._units[name]
            columns.append(((values - mean) / deviation).clip(-_FURTHEST, _FURTHEST).astype("f4"))
        return np.array(columns).T

    def describe_apart(self, site: Site, rows: Mask) -> Table:
        """Describe some of the site's users, each as if none of the others among them existed."""
        rest, traits = site.X[~rows], copy(self)
        traits._classic = ProfileFeatures(exclude=["degsim"]).fit(rest)
        traits._passed_on = {name: values[~rows] for name, values in self._passed_on.items()}
        smaller = Site(rest, site.verdicts[~rows])
        smaller.period = site.period
        return traits.describe(Company(smaller, site.X[rows]))

    def _measure(self, company: Company) -> Iterator[tuple[str, Floats]]:
        yield from _habits(company)
        yield from _choice_of_items(company)
        for name in _PASSED_ON:
            values = company.by_rater(self._passed_on[name])
            for circle in ("item", "vote"):
                yield f"{name} by {circle}", company.mean(company.typical(circle, values))
        classic = self._classic.transform(company.X)
        for name, values in zip(self._classic.features_, np.transpose(classic), strict=True):
            # Their sizes differ widely, and their tails are long.
            size = self._sizes.setdefault(name, np.abs(values).mean() + 1e-12)
            yield name, np.arcsinh(values / size)
        if company.X.times is not None:
            yield from _timing(company, company.X.times)


def undated(traits: Table, company: Company) -> Table:
    """Leave out the date, along which a linear model would run on into the future."""
    return traits if company.X.times is None else traits[:, :-1]


def _habits(company: Company) -> Iterator[tuple[str, Floats]]:
    ratings = company.ratings
    yield "length", np.log1p(company.lengths)
    yield "rating", company.mean(ratings)
    yield "rating deviation", company.deviation(ratings)
    yield "top share", company.mean(ratings > 0.8)
    yield "bottom share", company.mean(ratings <= 0.2)
    yield "lowest rating", company.reduce(np.minimum, ratings)
    yield "highest rating", company.reduce(np.maximum, ratings)


def _choice_of_items(company: Company) -> Iterator[tuple[str, Floats]]:
    n_others, theirs = company.size("item"), company.hosts.ratings
    item_means = company.typical("item", theirs)
    for name, values in [("popularity", np.log1p(n_others)), ("item mean", item_means)]:
        yield name, company.mean(values)
        yield f"{name} deviation", company.deviation(values)
        yield f"lowest {name}", company.reduce(np.minimum, values)
        yield f"highest {name}", company.reduce(np.maximum, values)
    yield "alone", company.mean(n_others == 0)
    yield "generosity", company.mean(company.ratings - item_means)
    yield "dissent", company.mean(np.abs(company.ratings - item_means))
    yield "items' top share", company.mean(company.typical("item", 1.0 * (theirs > 0.8)))
    yield "items' bottom share", company.mean(company.typical("item", 1.0 * (theirs <= 0.2)))
    yield "agreement", company.mean((company.size("vote") + 0.3) / (n_others + 1))
    yield "fellow voters", company.mean(np.log1p(company.size("vote")))


def _timing(company: Company, times: Floats) -> Iterator[tuple[str, Floats]]:
    n_others, n_earlier = company.size("item"), company.n_earlier()
    for days in _BURST_DAYS:
        crowd = company.size(days)
        yield f"crowd in {days} days", company.mean(np.log1p(crowd))
        yield f"largest crowd in {days} days", np.log1p(company.reduce(np.maximum, crowd))
        yield f"burst in {days} days", company.mean(np.log((crowd + 0.5) / (n_others + 1)))
    yield "earlier raters", company.mean(np.log1p(n_earlier))
    yield "lateness", company.mean((n_earlier + 0.5) / (n_others + 1))
    first = company.reduce(np.minimum, times)
    yield "lifetime", np.log1p((company.reduce(np.maximum, times) - first) / DAY)
    assert company.site.period is not None
    start, span = company.site.period
    yield "arrival", ((first - start) / span).clip(0, 1)
