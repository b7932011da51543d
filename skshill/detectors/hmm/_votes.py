"""The search of a Ward_p tree for groups that agree on a vote."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from skshill.cluster import WardP
from skshill.detectors.hmm._evidence import LEAST_UNITY, Tally, weigh
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._suspicion import rating_levels
from skshill.profiles import Profiles, Scale

_FEWEST_VOTERS = 5


class Ballots:
    """Users' ratings by item, as levels of a given scale."""

    def __init__(self, X: Profiles, scale: Scale) -> None:
        by_item = X.matrix.tocsc()
        self.users, self.starts, self.lengths = by_item.indices, by_item.indptr, X.lengths
        self.levels, _ = rating_levels(by_item.data, scale)
        self.habits = cache(self._habits)

    def raters(self, item: int, level: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the users who rated ``item`` at ``level``, and those who rated it otherwise."""
        column = slice(*self.starts[item : item + 2])
        voted = self.levels[column] == level
        return self.users[column][voted], self.users[column][~voted]

    def _habits(self, level: int) -> tuple[float, Floats]:
        """Return how often ``level`` is given: in all, and by each voter to their other items."""
        given = np.bincount(self.users[self.levels == level], minlength=len(self.lengths))
        usual = given.sum() / len(self.users)
        return usual, (given - 1 + usual) / self.lengths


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


def search(
    ballots: Ballots, clusters: NDArray[np.intp], groups: sparse.csr_array, levels: Iterable[int]
) -> pd.DataFrame:
    """Return a row for each vote on which a group is all but unanimous, strongest first.

    ``evidence`` and ``chance_rate`` are as `weigh` gives them, and ``n_items`` is the number of
    items on which the group could be tested.
    """
    all_raters, everyone = np.diff(ballots.starts), np.ones(len(clusters))
    items = np.repeat(np.arange(len(all_raters)), all_raters)

    def add_up(values: Floats, chosen: NDArray[np.bool_]) -> sparse.csr_array:
        """Sum ``values``, one per user, over the chosen ratings of each group and item."""
        users, shape = ballots.users[chosen], (groups.shape[1], len(all_raters))
        sums = groups @ sparse.csr_array((values[users], (clusters[users], items[chosen])), shape)
        sums.sum_duplicates()  # Sorts each row, which look-ups need in order to be fast.
        return sums

    raters = add_up(everyone, all_raters[items] >= _FEWEST_VOTERS)
    sizes, volumes = groups @ np.bincount(clusters), groups @ np.bincount(clusters, ballots.lengths)
    n_items = (raters >= _FEWEST_VOTERS).sum(axis=1)
    rows: list[tuple[float, ...]] = []
    for level in levels:
        cast = ballots.levels == level
        all_voters = np.bincount(items[cast], minlength=len(all_raters))
        cast &= all_voters[items] >= _FEWEST_VOTERS
        voters = add_up(everyone, cast)
        united = (voters * (voters >= _FEWEST_VOTERS) * raters.power(-1)) >= LEAST_UNITY - 1e-9
        group, item = at = united.nonzero()
        if group.size:
            inside = Tally(sizes[group], volumes[group], raters[at], voters[at])
            whole = Tally(everyone.sum(), all_raters.sum(), all_raters[item], all_voters[item])
            usual, habits = ballots.habits(level)
            habit = add_up(habits, cast)[at] / inside.voters
            weighed = weigh(inside, whole.without(inside), usual, habit)
            rows += zip(group, item, [level] * len(item), *weighed, n_items[group], strict=True)
    columns = ["group", "item", "level", "evidence", "chance_rate", "n_items"]
    return pd.DataFrame(rows, columns=columns).sort_values("evidence", ascending=False)
