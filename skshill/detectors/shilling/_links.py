"""How users are linked to those who have verdicts. A user's own verdict is always left out."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import logit

from skshill._sampling import starts_of
from skshill.detectors.shilling._site import WIDEST, Company
from skshill.detectors.shilling._sums import Floats, Ints, Table

_DAYS = (3, WIDEST)
# Sharing a rating with more labelled users than this says little, and would take quadratic time.
_LARGEST_CIRCLE = 200
# How many verdicts the site's share of attackers counts for, on an item and among neighbours.
_ITEM_PRIOR, _NEIGHBOR_PRIOR = 0.5, 0.01


def tally(company: Company, circle: str | int) -> tuple[Floats, Floats]:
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


def link_features(company: Company) -> Table:
    """Return a row per user, on the verdicts of those who rated the same items."""
    return np.fromiter(_links(company), (np.float32, (len(company.X),))).T


def _links(company: Company) -> Iterator[Floats]:
    verdicts = company.site.verdicts
    share = ((verdicts == 1).sum() + 1) / ((verdicts >= 0).sum() + 2)

    def risk(attack: Floats, genuine: Floats, prior: float) -> Floats:
        return (attack + prior * share) / (attack + genuine + prior)

    yield company.reduce(np.maximum, signature(company))
    for circle in ("item", "side"):
        attack, genuine = tally(company, circle)
        risks = risk(attack, genuine, _ITEM_PRIOR)
        yield logit(company.mean(risks).clip(1e-4, 1 - 1e-4))
        yield company.mean(np.log(risks / (1 - risks)))
        yield company.reduce(np.maximum, risks)
        yield company.reduce(np.minimum, risks)
        yield company.mean(attack > 0)
        yield company.mean(genuine > 0)
    narrow: list[str | int] = ["vote"] if company.X.times is None else ["vote", *_DAYS]
    for each in narrow:
        yield company.mean(risk(*tally(company, each), 10 * _ITEM_PRIOR))
    genuine, attack = _likeness(company)
    yield logit(risk(attack, genuine, _NEIGHBOR_PRIOR))
    yield np.log1p(attack / _NEIGHBOR_PRIOR)
    yield np.log1p(genuine / _NEIGHBOR_PRIOR)


def _likeness(company: Company) -> Floats:
    """Return each user's summed cubed cosine with the confirmed genuine users, and attackers.

    Users are compared by which items they rated on which side.
    """
    site = company.site
    known = site.verdicts >= 0
    circles, lengths = site.groups("side")[np.repeat(known, site.lengths)], site.lengths[known]
    members = sparse.csr_array(
        (np.ones(len(circles), bool), circles, starts_of(lengths)),
        (len(lengths), 2 * company.X.shape[1]),
    ).tocsc()
    selves = np.where(known, known.cumsum() - 1, -1) if company is site else -1
    # Fixed types, so that the loop is compiled once.
    sums = _sum_cubed_overlaps(
        company.X.matrix.indptr,
        company.groups("side"),
        np.full(len(company.X), selves),
        members.indptr.astype(np.int64),
        members.indices.astype(np.uint32),
        site.verdicts[known].astype(np.uint8),
        np.maximum(lengths, 1) ** -1.5,
    )
    return sums * np.maximum(company.lengths, 1) ** -1.5


@njit(cache=True)
def _sum_cubed_overlaps(
    starts: Ints,
    circles: Ints,
    selves: Ints,
    member_starts: Ints,
    members: Ints,
    verdicts: Ints,
    weights: Floats,
) -> Floats:
    """Members are numbered among the labelled users, and so are ``selves``, or else -1."""
    sums = np.zeros((2, len(selves)))
    overlaps, met = np.zeros(len(verdicts), np.int32), np.empty(len(verdicts) + 1, np.uint32)
    for user, itself in enumerate(selves):
        n_met = 0
        # Without this allowance a user's own verdict could tip a circle over the limit.
        largest = _LARGEST_CIRCLE + (itself >= 0)
        for circle in circles[starts[user] : starts[user + 1]]:
            if member_starts[circle + 1] - member_starts[circle] <= largest:
                for other in members[member_starts[circle] : member_starts[circle + 1]]:
                    met[n_met] = other
                    n_met += overlaps[other] == 0
                    overlaps[other] += 1
        if itself >= 0:
            overlaps[itself] = 0
        genuine = attack = 0.0
        for other in met[:n_met]:
            likeness = float(overlaps[other]) ** 3 * weights[other]
            genuine += likeness * (1.0 - verdicts[other])
            attack += likeness * verdicts[other]
            overlaps[other] = 0
        sums[0, user], sums[1, user] = genuine, attack
    return sums
