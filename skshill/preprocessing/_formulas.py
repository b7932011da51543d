"""The classic detection features, each under its published name."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skshill.preprocessing._neighbors import Neighbors
from skshill.preprocessing._rows import Floats, Rows, is_among, ratio


class Population:
    """What the formulas need to know about the training users."""

    def __init__(self, matrix: sparse.csr_array, neighbors: Neighbors | None) -> None:
        self.neighbors = neighbors
        # One more place, which stays 0, stands for every item that is new.
        size = matrix.shape[1] + 1
        self.counts, self.sums = np.zeros(size, np.int64), np.zeros(size)
        self.targeted = {intent: np.zeros(size, np.int64) for intent in ("push", "nuke")}
        fingerprints = []
        for rows in Rows.blocks(matrix):
            self.counts += np.bincount(rows.items, minlength=size)
            self.sums += np.bincount(rows.items, rows.ratings, minlength=size)
            for intent, counts in self.targeted.items():
                counts += np.bincount(rows.items.compress(rows.targets[intent]), minlength=size)
            fingerprints.append(rows.fingerprints())
        self.fingerprints = np.sort(np.concatenate(fingerprints))

        lengths = np.diff(matrix.indptr)
        lengths = lengths[lengths > 0]
        self.n_users, self.mean_length = len(lengths), lengths.mean()
        self.length_scatter = ((lengths - self.mean_length) ** 2).sum()


class Users:
    """The features of some users. Each who is not in the population is counted in, alone."""

    def __init__(self, rows: Rows, population: Population) -> None:
        self.rows, self.population = rows, population
        self.fingerprints = rows.fingerprints()
        self.is_new = ~is_among(self.fingerprints, population.fingerprints)
        self.uncounted = rows.spread(self.is_new)
        #: For each rating, how many its item has.
        self.popularity = self._per_rating(population.counts) + self.uncounted

    def rdma(self) -> Floats:
        """Rating deviation from mean agreement."""
        return self.wda() / self.rows.lengths

    def wdma(self) -> Floats:
        """Weighted deviation from mean agreement."""
        return self.rows.sum(self._disagreement / self.popularity) / self.rows.lengths

    def wda(self) -> Floats:
        """Weighted degree of agreement."""
        return self.rows.sum(self._disagreement)

    def degsim(self) -> Floats:
        """Degree of similarity with the nearest neighbours."""
        assert self.population.neighbors is not None
        return self.population.neighbors.degsim(self.rows, self.fingerprints)

    def length_var(self) -> Floats:
        """Length variance."""
        population = self.population
        gap = self.rows.lengths - population.mean_length
        # Welford's update of a mean and a sum of squares.
        new_gap = gap * population.n_users / (population.n_users + self.is_new)
        return ratio(np.abs(new_gap), population.length_scatter + self.is_new * gap * new_gap)

    def fmv(self, intent: str) -> Floats:
        """Filler mean variance."""
        is_filler = ~self.rows.targets[intent]
        return ratio(self.rows.sum(self._deviation**2 * is_filler), self.rows.sum(is_filler))

    def fmtd(self, intent: str) -> Floats:
        """Filler mean target difference."""
        rows, is_target = self.rows, self.rows.targets[intent]
        n_targets = rows.sum(is_target)
        target_sums = rows.sum(rows.ratings * is_target)
        n_fillers = rows.lengths - n_targets
        filler_means = ratio(rows.sum(rows.ratings) - target_sums, n_fillers)
        return np.abs(target_sums / n_targets - filler_means) * (n_fillers > 0)

    def tmf(self, intent: str) -> Floats:
        """Target model focus."""
        targeted, is_target = self.population.targeted[intent], self.rows.targets[intent]
        most = self.rows.max(self._per_rating(targeted) * is_target) + self.is_new
        return most / (targeted.sum() + self.is_new * self.rows.sum(is_target))

    def popularity_mean(self) -> Floats:
        """DegreeSAD's MUD."""
        return self.rows.sum(self.popularity) / self.rows.lengths

    def popularity_range(self) -> Floats:
        """DegreeSAD's RUD."""
        return self.rows.max(self.popularity) + self.rows.max(-self.popularity)

    def popularity_quartile(self) -> Floats:
        """DegreeSAD's QUD: the lowest value that at least a quarter of the items do not exceed."""
        rows = self.rows
        # An offset for each user lets one sort do for all.
        offsets = np.arange(len(rows.lengths)) * (self.popularity.max() + 1)
        ordered = np.sort(self.popularity + rows.spread(offsets))
        return ordered[rows.starts + (rows.lengths - 1) // 4] - offsets

    @cached_property
    def _deviation(self) -> Floats:
        sums = self._per_rating(self.population.sums) + self.uncounted * self.rows.ratings
        return np.abs(self.rows.ratings - sums / self.popularity)

    @cached_property
    def _disagreement(self) -> Floats:
        return self._deviation / self.popularity

    def _per_rating(self, per_item: NDArray[Any]) -> NDArray[Any]:
        return per_item.take(self.rows.items, mode="clip")


FORMULAS: dict[str, Callable[[Users], Floats]] = {
    "rdma": Users.rdma,
    "wdma": Users.wdma,
    "wda": Users.wda,
    "degsim": Users.degsim,
    "length_var": Users.length_var,
    **{
        f"{formula.__name__}_{intent}": partial(formula, intent=intent)
        for formula in (Users.fmv, Users.fmtd, Users.tmf)
        for intent in ("push", "nuke")
    },
    "popularity_mean": Users.popularity_mean,
    "popularity_range": Users.popularity_range,
    "popularity_quartile": Users.popularity_quartile,
}
