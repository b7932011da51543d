"""What keeps hand-picked verdicts from accusing genuine users.

Nothing says how verdicts were chosen, so their share of attackers is no licence to flag that share
of the site.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from skshill.detectors._calibration import conformal_p_values
from skshill.detectors.shilling._sums import Floats, Ints, Mask

#: An attack verdict stands for at most this many unlabelled lookalikes, unless more is shown.
MOST_LOOKALIKES = 10
# Nor do all of them together stand for more than this share of the site.
_FEW_ACCUSED = 0.01
# The confirmed genuine users must be flagged less often than the unlabelled, by this factor and
# at this level of significance, and never more than this share of them.
_RATIO, _LEVEL, _MOST_MISTAKEN = 0.6, 0.001, 0.15
# Flagging more of the site than this does not make the flags easier to vouch for.
_MOST_CREDIBLE = 0.4
# So many flags for each attack verdict go far beyond the verdicts.
_FAR = 2
# Attackers crowd one half of the site, so even a fair sample of genuine users may have only this
# much of its share there: by length, and by mean rating, which sets attackers further apart.
_FAIR_BY_LENGTH, _FAIR_BY_RATING = 0.85, 0.4


class Halves(NamedTuple):
    """On which side of the site's median each user is, by what a reviewer sees at a glance."""

    is_short: Mask
    rates_high: Mask


def separation(odds: Floats, verdicts: Ints) -> float:
    """Return the gap between the classes' mean probabilities, less two standard errors."""
    attackers, genuine = (expit(odds[verdicts == label]) for label in (1, 0))
    error = np.sqrt(attackers.var() / len(attackers) + genuine.var() / len(genuine))
    return max(attackers.mean() - genuine.mean() - 2 * error, 0)


def restraint(odds: Floats, strata: Ints, verdicts: Ints, n_lookalikes: float) -> float:
    """Return the lowest threshold, from 0 up, whose flags are few or vouched for.

    Users are compared within ``strata``, as long profiles cannot vouch for flags on short ones.
    """
    unjudged, genuine = verdicts < 0, verdicts == 0
    thresholds = np.append(0, np.sort(odds[unjudged & (odds > 0)]) + 1e-6)

    def count_flags(users: Mask) -> Ints:
        return users.sum() - np.searchsorted(np.sort(odds[users]), thresholds, "right")

    n_expected = sum(
        count_flags(unjudged & alike) * (genuine & alike).sum() / (unjudged & alike).sum()
        for alike in (strata == stratum for stratum in np.unique(strata[unjudged]))
    )
    n_mistaken, n_genuine = count_flags(genuine), genuine.sum()
    shares = np.minimum(n_expected / max(n_genuine, 1), _MOST_CREDIBLE)
    p_values = conformal_p_values(thresholds, odds[genuine])
    is_vouched = p_values <= np.minimum(_RATIO * shares, _MOST_MISTAKEN)
    is_vouched &= binom.cdf(n_mistaken, n_genuine, shares) < _LEVEL
    is_few = count_flags(unjudged) <= min(n_lookalikes, _FEW_ACCUSED * len(odds))
    return float(thresholds[np.argmax(is_few | is_vouched)])


def is_biased(
    odds: Floats,
    familiar: Floats,
    measures: Iterable[Floats],
    halves: Halves,
    verdicts: Ints,
    n_attackers: int,
) -> bool:
    """Say whether many flags rest on verdicts that are no fair sample of each class.

    ``familiar`` are the log-odds before they were shifted to suit the unlabelled users.
    """
    unjudged, genuine = verdicts < 0, verdicts == 0
    if (expit(odds) - expit(familiar))[unjudged].sum() > _FAR * n_attackers:
        return True
    if (odds[unjudged] > 0).sum() <= _FAR * n_attackers:
        return False
    # Reviewers tend to clear long histories, and accounts that rate unlike attackers.
    for half, fair in [
        (halves.is_short, _FAIR_BY_LENGTH),
        (halves.rates_high, _FAIR_BY_RATING),
        (~halves.rates_high, _FAIR_BY_RATING),
    ]:
        if binom.cdf(half[genuine].sum(), genuine.sum(), fair * half[unjudged].mean()) < _LEVEL:
            return True
    # Picking the plain cases of each class skips those in between, which a fair sample would hit.
    skipped = [_most_skipped(measure, unjudged) for measure in measures]
    n_stretches = len(skipped) * ((~unjudged).sum() + 1)
    return bool(n_stretches * (1 - max(skipped)) ** genuine.sum() < _LEVEL)


def _most_skipped(measure: Floats, unjudged: Mask) -> float:
    """Return the largest share of the unlabelled users in a stretch that holds no verdict."""
    values = np.sort(measure[unjudged])
    edges = np.r_[-np.inf, np.sort(measure[~unjudged]), np.inf]
    counts = np.searchsorted(values, edges[1:]) - np.searchsorted(values, edges[:-1], "right")
    return counts.max() / len(values)
