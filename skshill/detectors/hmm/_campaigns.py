"""From significant votes to the users behind them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import binom, multivariate_t

from skshill.cluster import WardP
from skshill.detectors.hmm._evidence import groups_of, weigh_votes
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._suspicion import rating_levels
from skshill.profiles import Profiles, Scale

_DEGREES_OF_FREEDOM = 5
# In standard deviations of all users. Without it, fakes of one fixed length would have no width.
_NARROWEST = 0.03
# How many of the target's other raters the site's users as a whole count for.
_PRIOR_RATERS = 20
_N_PASSES = 20


class Cloud(NamedTuple):
    """A heavy-tailed distribution of users' coordinates."""

    centre: Floats
    shape: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> Self:
        """Fit to weighted points."""
        centre = np.average(points, axis=0, weights=weights)
        shape = (points - centre).T * weights @ (points - centre) / weights.sum()
        return cls(centre, shape + _NARROWEST**2 * np.eye(len(centre)))

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at each point."""
        return np.atleast_1d(multivariate_t.logpdf(points, *self, df=_DEGREES_OF_FREEDOM))


class Campaign(NamedTuple):
    """A vote, and how to tell its fake voters from its genuine ones."""

    item: int
    level: int
    fake: Cloud
    genuine: Cloud
    prior_log_odds: float

    def log_odds(self, points: Floats) -> Floats:
        """Return the log odds that voters with these coordinates are fakes."""
        ratio = self.fake.log_density(points) - self.genuine.log_density(points)
        return self.prior_log_odds + ratio


class Ballots:
    """Looks up who rated an item, and at which level of a given scale."""

    def __init__(self, X: Profiles, scale: Scale) -> None:
        self._by_item, self._scale = X.matrix.tocsc(), scale

    def raters(self, item: int, level: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the users who rated ``item`` at ``level``, and those who rated it otherwise."""
        column = slice(*self._by_item.indptr[item : item + 2])
        users = self._by_item.indices[column]
        voted = rating_levels(self._by_item.data[column], self._scale)[0] == level
        return users[voted], users[~voted]


def find_campaigns(
    X: Profiles, points: Floats, ward: WardP, levels: Sequence[int], significance: float
) -> list[Campaign]:
    """Return the campaigns among users whom ``ward`` clustered by ``points``, strongest first."""
    if ward.n_clusters == 1 or not levels:
        return []
    groups = groups_of(ward)
    votes = weigh_votes(X, ward.labels_, groups, levels)
    # Bonferroni's correction: over all groups at first, then within those already implicated.
    allowance = np.log(len(levels) / significance)
    n_tests = groups.shape[0] * np.count_nonzero(np.bincount(X.matrix.indices))
    proven = votes[votes["evidence"] > allowance + np.log(n_tests)]
    proven = proven.drop_duplicates(["item", "level"])
    votes = votes[votes["group"].isin(proven["group"])]
    votes = votes[votes["evidence"] > allowance + np.log(votes["n_items"])]

    ballots, campaigns = Ballots(X, X.scale), []
    # A long profile is likelier to hold any one item.
    typical = Cloud.of(points, X.lengths)
    is_free, n_free = np.ones(len(X), bool), np.bincount(ward.labels_)
    for vote in votes.drop_duplicates(["item", "level"]).itertuples():
        voters, others = ballots.raters(vote.item, vote.level)
        holds = groups[[vote.group]].toarray().ravel()
        in_group = holds[ward.labels_[voters]]
        # A bandwagon's popular items, or a second target, may only repeat who is known already.
        n_new = in_group @ is_free[voters]
        if binom.sf(n_new - 1, holds @ n_free, vote.chance_rate) > significance:
            continue
        genuine = _blend(typical, points[others[is_free[others]]])
        campaign = _fit_campaign(vote.item, vote.level, points[voters], in_group, genuine)
        accused = voters[(campaign.log_odds(points[voters]) > 0) & is_free[voters]]
        if accused.size:
            campaigns.append(campaign)
            is_free[accused] = False
            np.subtract.at(n_free, ward.labels_[accused], 1)
    return campaigns


def _blend(typical: Cloud, raters: Floats) -> Cloud:
    """Return the cloud of a target's genuine audience, from its few known members and all users."""
    points = np.vstack([typical.centre, raters])
    weights = np.append(_PRIOR_RATERS, np.ones(len(raters)))
    centre, shape = Cloud.of(points, weights)
    return Cloud(centre, shape + typical.shape * _PRIOR_RATERS / weights.sum())


def _fit_campaign(
    item: int, level: int, voters: Floats, in_group: Floats, genuine: Cloud
) -> Campaign:
    """Fit a mixture of fake and genuine voters by EM, starting from those in the group.

    The tree rarely holds a campaign in exactly one node, and a node may hold genuine voters too.
    """
    beliefs = in_group
    for _ in range(_N_PASSES):
        prior_odds = (beliefs.sum() + 1) / (len(beliefs) - beliefs.sum() + 1)
        campaign = Campaign(item, level, Cloud.of(voters, beliefs), genuine, np.log(prior_odds))
        beliefs = expit(campaign.log_odds(voters))
    return campaign
