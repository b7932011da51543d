"""The evidence cut: from a Ward_p tree to the campaigns in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

from skshill.cluster import WardP
from skshill.detectors.hmm._evidence import LEAST_UNITY, Tally, weigh
from skshill.detectors.hmm._mixture import Cloud, Mixture
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._votes import Ballots, groups_of, search
from skshill.profiles import Profiles

# How many votes that the tree leaves unproven are weighed again, on a redrawn group.
_N_SECOND_LOOKS = 10
# A redrawn group was fitted to its voters, so about as many as fix its outline go uncounted.
_FITTED_VOTERS = 6
# A vote must bring this many unaccused users to count as another campaign.
_FEWEST_NEW = 4
# The share of look-alike raters who may dissent, by how wide their cloud is beside the audience's.
_WIDTHS, _MOST_DISSENT = (0.3, 0.7), (0.15, 0.02)


class Campaign(NamedTuple):
    """A vote, and the fakes who cast it."""

    item: int
    level: int
    mixture: Mixture


def find_campaigns(
    X: Profiles, points: Floats, ward: WardP, levels: Sequence[int], significance: float
) -> list[Campaign]:
    """Return the campaigns among users whom ``ward`` clustered by ``points``, strongest first."""
    if ward.n_clusters == 1 or not levels:
        return []
    ballots, groups, clusters = Ballots(X, X.scale), groups_of(ward), ward.labels_
    # Bonferroni's correction, for one item and then for all items in all groups.
    allowance = np.log(len(levels) / significance)
    bar = allowance + np.log(groups.shape[0] * np.count_nonzero(np.diff(ballots.starts)))
    votes = _shortlist(search(ballots, clusters, groups, levels), allowance, bar)

    # A long profile is likelier to hold any one item.
    typical = Cloud.of(points, X.lengths.astype(np.float64))
    campaigns, is_free, n_free = [], np.ones(len(X), bool), np.bincount(clusters)
    for vote in votes.itertuples():
        voters, others = ballots.raters(vote.item, vote.level)
        holds = groups[[vote.group]].toarray().ravel()
        in_group = holds[clusters[voters]]
        # A bandwagon's popular items, or a second target, may only repeat who is known already.
        n_new = in_group @ is_free[voters]
        chance = binom.sf(n_new - 1, holds @ n_free, vote.chance_rate)
        if n_new < _FEWEST_NEW or chance > significance:
            continue
        genuine = typical.updated(points[others[is_free[others]]])
        mixture = Mixture.of(points[voters], in_group, genuine)
        campaign = Campaign(vote.item, vote.level, mixture)
        accused = voters[(mixture.log_odds(points[voters]) > 0) & is_free[voters]]
        if (
            accused.size
            and _is_united(mixture, points[voters], points[others])
            and (vote.proven or _redrawn_evidence(campaign, points, ballots) > bar)
        ):
            campaigns.append(campaign)
            is_free[accused] = False
            np.subtract.at(n_free, clusters[accused], 1)
    return campaigns


def _shortlist(votes: pd.DataFrame, allowance: float, bar: float) -> pd.DataFrame:
    """Return the proven votes and then the nearest misses, each with its best group."""
    if votes.empty:
        return votes
    # Once a group is implicated, its further votes need correcting for its own items only.
    implicated = votes[votes["evidence"] > bar].drop_duplicates(["item", "level"])["group"]
    proven = votes["group"].isin(implicated) & (
        votes["evidence"] > allowance + np.log(votes["n_items"])
    )
    votes = votes.assign(proven=proven).sort_values("proven", ascending=False, kind="stable")
    votes = votes.drop_duplicates(["item", "level"])
    return votes.head(votes["proven"].sum() + _N_SECOND_LOOKS)


def _is_united(mixture: Mixture, voters: Floats, others: Floats) -> bool:
    """Say if nearly all raters who look like the fakes cast the vote.

    A community of taste is as varied as any audience, and has dissenters. Fakes from one generator
    are either far more alike, so that a few genuine users among them prove nothing, or unanimous.
    """
    alike = mixture.log_odds(np.vstack([voters, others]), len(others)) > 0
    allowed = np.interp(mixture.relative_width, _WIDTHS, _MOST_DISSENT)
    return bool(alike[len(voters) :].sum() < allowed * alike.sum())


def _redrawn_evidence(campaign: Campaign, points: Floats, ballots: Ballots) -> float:
    """Return the evidence of the best group made of the users most like the campaign's fakes.

    Where the tree splits a campaign, the fakes outside a group make its vote look ordinary.
    """
    voters, others = ballots.raters(campaign.item, campaign.level)
    usual, habits = ballots.habits(campaign.level)
    likeness = campaign.mixture.log_odds(points)
    voters = voters[np.argsort(-likeness[voters])]
    # Each voter in turn marks the edge of a group, so the groups are nested.
    first_group = np.searchsorted(-likeness[voters], -likeness)

    def count(first_groups: NDArray[np.intp], weights: NDArray[Any] | None = None) -> Floats:
        return np.bincount(first_groups, weights, minlength=len(voters) + 1).cumsum()

    n_voters = count(first_group[voters])
    counts = Tally(
        count(first_group),
        count(first_group, ballots.lengths),
        count(first_group[others]) + n_voters,
        n_voters,
    )
    eligible = (n_voters > _FITTED_VOTERS) & (n_voters >= LEAST_UNITY * counts.raters)
    inside = Tally(*(column[eligible] for column in counts))
    rest = Tally(*(column[-1] for column in counts)).without(inside)
    fitted = np.full(len(inside.users), _FITTED_VOTERS)
    counted = inside.without(Tally(fitted, fitted * inside.ratings / inside.users, fitted, fitted))
    habit = count(first_group[voters], habits[voters])[eligible] / inside.voters
    return weigh(counted, rest, usual, habit)[0].max(initial=0)
