"""Which groups in a Ward_p tree agree on a rating of one item, far beyond chance.

A *vote* is one level of rating given to one item. The groups are formed without looking at any
rating's value, so among genuine users no group should be much more united than the rest.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import betabinom

from skshill.cluster import WardP
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._suspicion import rating_levels
from skshill.profiles import Profiles

FEWEST_VOTERS = 5

# Genuine groups differ in taste, so "chance" is a beta-binomial around the outsiders' rate.
# Their ratings of an item count for this many observations, however few or many they are:
_LEAST_CERTAINTY, _MOST_CERTAINTY = 8, 40
# An item's rate starts from this many ratings like the site's as a whole.
_PRIOR_RATINGS = 4
# The beta's first shape for how many members rate an item. Triple the rate has a chance near 1%.
_TURNOUT_SHAPE = 3
# Buyers of the same two products form a group and "turn out" for both. So turnout proves nothing
# alone, and counts for at most this multiple of the evidence from agreement.
_TURNOUT_CAP = 2


def groups_of(ward: WardP) -> sparse.csr_array:
    """Return which of ``ward``'s clusters lie in each node of the tree above them, bar the root."""
    n_points, n_clusters = len(ward.labels_), ward.n_clusters
    children = ward.linkage_[:, :2].astype(np.intp)
    holds = list(np.eye(n_clusters))

    def group_at(node: int) -> int:
        if node >= 2 * n_points - n_clusters:
            return node - 2 * (n_points - n_clusters)
        while node >= n_points:
            node = children[node - n_points, 0]
        return ward.labels_[node]

    for a, b in children[n_points - n_clusters :]:
        holds.append(holds[group_at(a)] + holds[group_at(b)])
    return sparse.csr_array(np.array(holds)[:-1])


def weigh_votes(
    X: Profiles, clusters: NDArray[np.intp], groups: sparse.csr_array, levels: Iterable[int]
) -> pd.DataFrame:
    """Return a row for each vote that most of a group's raters of the item cast, strongest first.

    ``evidence`` is minus the log of the vote's chance, ``chance_rate`` the share of the group that
    would cast it by chance, and ``n_items`` how many items the group could be tested on.
    """
    level_of, _ = rating_levels(X.matrix.data, X.scale)
    lengths, items = X.lengths, X.matrix.indices
    users = np.repeat(np.arange(len(X)), lengths)

    def tally(chosen: Any, values: Floats) -> sparse.csr_array:
        """Add up ``values``, one per user, over the chosen ratings of each group and item."""
        cells = clusters[users[chosen]], items[chosen]
        shape = groups.shape[1], X.shape[1]
        totals = groups @ sparse.csr_array((values[users[chosen]], cells), shape=shape)
        totals.sum_duplicates()
        return totals

    all_raters, everyone = np.bincount(items), np.ones(len(X))
    group_raters = tally(all_raters[items] >= FEWEST_VOTERS, everyone)
    sizes, volumes = groups @ np.bincount(clusters), groups @ np.bincount(clusters, lengths)
    activity = (volumes / sizes) / ((len(items) - volumes) / (len(X) - sizes))

    tables = []
    for level in levels:
        cast = level_of == level
        usual, all_voters = cast.mean(), np.bincount(items[cast], minlength=X.shape[1])
        # How often a user who cast such a vote gives the same rating to other items.
        habits = (np.bincount(users[cast], minlength=len(X)) - 1 + usual) / lengths
        cast &= all_voters[items] >= FEWEST_VOTERS
        group_voters = tally(cast, everyone)
        group, item = (group_voters >= FEWEST_VOTERS).nonzero()
        if group.size == 0:
            continue
        majority = group_voters[group, item] > group_raters[group, item] / 2
        if not majority.any():
            continue
        group, item = group[majority], item[majority]
        voters, raters = group_voters[group, item], group_raters[group, item]
        outsiders = all_raters[item] - raters

        vote_rate = np.maximum(
            (all_voters[item] - voters + _PRIOR_RATINGS * usual) / (outsiders + _PRIOR_RATINGS),
            tally(cast, habits)[group, item] / voters,
        )
        certainty = np.minimum(_LEAST_CERTAINTY + outsiders, _MOST_CERTAINTY)
        agreement = _surprise(voters, raters, vote_rate, vote_rate * certainty)

        # Longer profiles hold more of every item.
        skip_rate = 1 - (outsiders + 1) / (len(X) - sizes[group] + 2)
        turnout_rate = 1 - skip_rate ** np.maximum(activity[group], 1)
        turnout = _surprise(raters, sizes[group], turnout_rate, _TURNOUT_SHAPE)

        evidence = agreement + np.minimum(turnout, _TURNOUT_CAP * agreement)
        columns = {"group": group, "item": item, "level": level, "evidence": evidence}
        tables.append(pd.DataFrame({**columns, "chance_rate": turnout_rate * vote_rate}))
    if not tables:
        return pd.DataFrame(columns=["group", "item", "level", "evidence", "n_items"], dtype=int)
    votes = pd.concat(tables, ignore_index=True)
    votes["n_items"] = (group_raters >= FEWEST_VOTERS).sum(axis=1)[votes["group"]]
    return votes.sort_values("evidence", ascending=False, kind="stable")


def _surprise(hits: Floats, trials: Floats, rate: Floats, shape: Floats | float) -> Floats:
    """Return minus the log chance of at least ``hits``, for a beta-binomial with mean ``rate``."""
    rate = np.minimum(rate, 1 - 1e-6)
    # Each term of the tail is taken to be as large as its first, which errs towards innocence.
    first = betabinom.logpmf(hits, trials, shape, shape * (1 - rate) / rate)
    return np.where(hits > rate * trials, np.maximum(-first - np.log(trials - hits + 1), 0), 0)
