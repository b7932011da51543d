"""What can be said of a user without labels and without naming an item."""

from collections.abc import Iterator
from copy import copy
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from skshill.detectors.shilling._site import Company, Floats, Mask, Site, exact
from skshill.preprocessing import ProfileFeatures

Table = NDArray[np.float32]

# The first is slow. The second differs for a new user by a hair, and trees would learn that.
_LEFT_OUT = ["degsim", "length_var"]
_N_HABITS_PASSED_ON = 4
_BURST_DAYS = (1, 30)
# No trait counts for more than this many standard deviations.
_FURTHEST = 5


class Traits:
    """Describes users in standard units of the site.

    Parameters
    ----------
    company : Company
        Of the site's own users.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users, n_traits)
    """

    def __init__(self, company: Company) -> None:
        self._classic = ProfileFeatures(exclude=_LEFT_OUT).fit(company.X)
        self._passed_on = dict(_brought_by_raters(company))
        self._units: dict[str, tuple[float, float]] = {}
        self._sizes: dict[str, float] = {}
        self.fitted = self.describe(company)

    def describe(self, company: Company) -> Table:
        """Return a row per user."""
        columns = []
        for name, raw in self._measure(company):
            values = exact(raw)
            if name not in self._units:
                mean = values.mean()
                self._units[name] = mean, np.sqrt(exact((values - mean) ** 2).mean()) + 1e-3
            mean, deviation = self._units[name]
            columns.append(((values - mean) / deviation).clip(-_FURTHEST, _FURTHEST).astype("f4"))
        return np.array(columns).T

    def describe_apart(self, site: Site, rows: Mask) -> Table:
        """Describe the site's users as if, apart from themselves, those in ``rows`` were gone."""
        rest, traits = site.X[~rows], copy(self)
        traits._classic = ProfileFeatures(exclude=_LEFT_OUT).fit(rest)
        kept = np.repeat(~rows, site.X.lengths)
        traits._passed_on = {name: values[kept] for name, values in self._passed_on.items()}
        smaller = Site(rest, site.verdicts[~rows])
        smaller.period = site.period
        table = np.empty_like(self.fitted)
        table[rows] = traits.describe(Company(smaller, site.X[rows]))
        table[~rows] = traits.describe(Company(smaller))
        return table

    def _measure(self, company: Company) -> Iterator[tuple[str, Floats]]:
        yield from _habits(company)
        yield from _choice_of_items(company)
        for name, values in self._passed_on.items():
            for circle in ("item", "vote"):
                yield f"{name} by {circle}", company.mean(company.typical(circle, values))
        classic = self._classic.transform(company.X)
        for name, values in zip(self._classic.features_, np.transpose(classic), strict=True):
            # Their sizes differ widely, and their tails are long.
            size = self._sizes.setdefault(name, np.abs(values).mean() + 1e-12)
            yield name, np.arcsinh(values / size)
        if company.X.times is not None:
            yield from _timing(company)


def _habits(company: Company) -> Iterator[tuple[str, Floats]]:
    ratings = company.ratings
    yield "length", np.log1p(company.lengths)
    yield "rating", company.mean(ratings)
    yield "rating deviation", company.deviation(ratings)
    yield "top share", company.mean(ratings > 0.8)
    yield "bottom share", company.mean(ratings <= 0.2)
    yield "lowest rating", company.reduce(np.minimum, ratings)
    yield "highest rating", company.reduce(np.maximum, ratings)


def _standing(company: Company) -> dict[str, Floats]:
    """Describe each rating's item by its other ratings."""
    return {
        "popularity": exact(np.log1p(company.size("item"))),
        "item mean": exact(company.typical("item", company.hosts.ratings)),
    }


def _brought_by_raters(company: Company) -> Iterator[tuple[str, Floats]]:
    """Describe the rater of each of the site's ratings, to those who rated the same item."""
    for name, values in islice(_habits(company), _N_HABITS_PASSED_ON):
        yield name, company.by_rater(values)
    # The shared item is left out, or a user on the site would get their own rating back, and so
    # differ from a new user.
    lengths = np.repeat(company.lengths, company.lengths)
    for name, values in _standing(company).items():
        elsewhere = company.by_rater(company.reduce(np.add, values)) - values
        yield name, exact((elsewhere + values.mean()) / lengths)


def _choice_of_items(company: Company) -> Iterator[tuple[str, Floats]]:
    n_others, theirs, standing = company.size("item"), company.hosts.ratings, _standing(company)
    item_means = standing["item mean"]
    for name, values in standing.items():
        yield name, company.mean(values)
        yield f"{name} deviation", company.deviation(values)
        yield f"lowest {name}", company.reduce(np.minimum, values)
        yield f"highest {name}", company.reduce(np.maximum, values)
    yield "alone", company.mean(n_others == 0)
    yield "generosity", company.mean(company.ratings - item_means)
    yield "dissent", company.mean(np.abs(company.ratings - item_means))
    yield "items' top share", company.mean(company.typical("item", exact(theirs > 0.8)))
    yield "items' bottom share", company.mean(company.typical("item", exact(theirs <= 0.2)))
    yield "agreement", company.mean((company.size("vote") + 0.3) / (n_others + 1))
    yield "fellow voters", company.mean(np.log1p(company.size("vote")))


def _timing(company: Company) -> Iterator[tuple[str, Floats]]:
    n_others, n_earlier = company.size("item"), company.n_earlier()
    for days in _BURST_DAYS:
        crowd = company.size(days)
        yield f"crowd in {days} days", company.mean(np.log1p(crowd))
        yield f"largest crowd in {days} days", np.log1p(company.reduce(np.maximum, crowd))
        yield f"burst in {days} days", company.mean(np.log((crowd + 0.5) / (n_others + 1)))
    yield "earlier raters", company.mean(np.log1p(n_earlier))
    yield "lateness", company.mean((n_earlier + 0.5) / (n_others + 1))
    yield "lifetime", np.log1p(company.lifetimes())
