"""How users are linked to those who have verdicts. A user's own verdict is always left out."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit

from skshill.detectors.shilling._site import Company, Floats, Ints

_DAYS = (3, 60)
# Sharing a rating with more labelled users than this says little, and would take quadratic time.
_LARGEST_CIRCLE = 200
# How many verdicts the site's share of attackers counts for, on an item and among neighbours.
_ITEM_PRIOR, _NEIGHBOR_PRIOR = 0.5, 0.01


def tally(company: Company, circle: str | float) -> tuple[Floats, Floats]:
    """Count the confirmed attackers and the confirmed genuine users around each rating."""
    attack, genuine = (
        company.total(circle, company.by_rater(company.site.verdicts == label)) for label in (1, 0)
    )
    return attack, genuine


def signature(company: Company) -> Floats:
    """Say of each rating how typical it is of the confirmed attackers and of nobody else."""
    is_attack = company.site.verdicts == 1
    n_attackers = is_attack.sum() - (np.repeat(is_attack, company.lengths) if company.is_own else 0)
    prevalence = company.total("vote", company.by_rater(is_attack)) / (n_attackers + 1)
    return prevalence * np.maximum(prevalence - company.size("vote") / len(is_attack), 0)


def link_features(company: Company) -> Floats:
    """Return a row per user, on the verdicts of those who rated the same items."""
    verdicts = company.site.verdicts
    share = ((verdicts == 1).sum() + 1) / ((verdicts >= 0).sum() + 2)

    def risk(attack: Floats, genuine: Floats, prior: float) -> Floats:
        return (attack + prior * share) / (attack + genuine + prior)

    columns = [company.reduce(np.maximum, signature(company))]
    for circle in ("item", "side"):
        attack, genuine = tally(company, circle)
        risks = risk(attack, genuine, _ITEM_PRIOR)
        columns += [
            logit(company.mean(risks).clip(1e-4, 1 - 1e-4)),
            company.mean(logit(risks)),
            company.reduce(np.maximum, risks),
            company.reduce(np.minimum, risks),
            company.mean(attack > 0),
            company.mean(genuine > 0),
        ]
    narrow: list[str | float] = ["vote"] if company.X.times is None else ["vote", *_DAYS]
    for each in narrow:
        columns.append(company.mean(risk(*tally(company, each), 10 * _ITEM_PRIOR)))
    near = neighbors(company)
    columns += [
        logit(risk(near.attack, near.genuine, _NEIGHBOR_PRIOR)),
        np.log1p(near.attack / _NEIGHBOR_PRIOR),
        np.log1p(near.genuine / _NEIGHBOR_PRIOR),
    ]
    return np.array(columns).T


def spread(company: Company, beliefs: Floats) -> Floats:
    """Return the mean belief in the other raters of each user's items, given one per site user."""
    return company.mean(company.typical("item", company.by_rater(beliefs)))


class Neighbors(NamedTuple):
    """Each user's summed cubed cosine with the confirmed attackers and genuine users."""

    attack: Floats
    genuine: Floats


def neighbors(company: Company) -> Neighbors:
    """Compare users with the labelled ones, by which items they rated on which side."""
    verdicts, hosts = company.site.verdicts, company.hosts
    labelled = np.repeat(verdicts >= 0, hosts.lengths)
    circles = hosts.groups("side")[labelled]
    raters = np.repeat(np.arange(len(verdicts)), hosts.lengths)[labelled]
    members = sparse.csr_array(
        (np.ones(len(raters), bool), (circles, raters)), (2 * company.X.shape[1], len(verdicts))
    )
    # Fixed types, so that the loop is compiled once.
    sums = _sum_cubed_overlaps(
        company.X.matrix.indptr.astype(np.int64),
        company.groups("side"),
        members.indptr.astype(np.int64),
        members.indices.astype(np.int64),
        verdicts.astype(np.int64),
        np.maximum(hosts.lengths, 1) ** -1.5,
        company.is_own,
    )
    genuine, attack = sums * np.maximum(company.lengths, 1) ** -1.5
    return Neighbors(attack, genuine)


@njit(cache=True)
def _sum_cubed_overlaps(
    starts: Ints,
    circles: Ints,
    member_starts: Ints,
    members: Ints,
    verdicts: Ints,
    weights: Floats,
    is_own: bool,
) -> NDArray[Any]:
    sums = np.zeros((2, len(starts) - 1))
    overlaps, met = np.zeros(len(verdicts), np.int32), np.empty(len(verdicts), np.int64)
    for user in range(len(starts) - 1):
        n_met = 0
        # Without this allowance a user's own verdict could tip a circle over the limit.
        largest = _LARGEST_CIRCLE + (is_own and verdicts[user] >= 0)
        for circle in circles[starts[user] : starts[user + 1]]:
            if member_starts[circle + 1] - member_starts[circle] <= largest:
                for other in members[member_starts[circle] : member_starts[circle + 1]]:
                    if overlaps[other] == 0:
                        met[n_met] = other
                        n_met += 1
                    overlaps[other] += 1
        for other in met[:n_met]:
            if not (is_own and other == user):
                sums[verdicts[other], user] += float(overlaps[other]) ** 3 * weights[other]
            overlaps[other] = 0
    return sums
