"""Users' ratings laid end to end, with the arithmetic that works user by user."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]

# Arrays of this many ratings stay in the processor's cache.
_BLOCK = 2**15


@dataclass(frozen=True)
class Rows:
    """The ratings of the users who have any."""

    #: Their row numbers in the matrix.
    users: NDArray[np.intp]
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]
    items: NDArray[np.intp]
    ratings: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array, first: int = 0, stop: int | None = None) -> Self:
        """Take the rows from ``first`` up to ``stop``."""
        edges = matrix.indptr[first : None if stop is None else stop + 1].astype(np.intp)
        lengths, stored = np.diff(edges), slice(edges[0], edges[-1])
        active = np.flatnonzero(lengths)
        items = matrix.indices[stored].astype(np.intp)
        return cls(
            first + active, edges[active] - edges[0], lengths[active], items, matrix.data[stored]
        )

    @classmethod
    def blocks(cls, matrix: sparse.csr_array) -> Iterator[Self]:
        """Take all rows, a few at a time."""
        # Adding up per item costs a pass over the items, so a block must not be much smaller.
        marks = np.arange(0, matrix.nnz, max(_BLOCK, matrix.shape[1]))
        firsts = np.unique(np.searchsorted(matrix.indptr, marks, side="right") - 1)
        return (cls.of(matrix, *span) for span in pairwise([*firsts, matrix.shape[0]]))

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        """Reduce one value per rating to one per user, as `max` does."""
        return np.add.reduceat(values, self.starts)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat one value per user for each of their ratings."""
        return np.repeat(values, self.lengths)

    @cached_property
    def targets(self) -> dict[str, NDArray[np.bool_]]:
        """Say by intent which ratings may be aimed at a target: a user's highest, or lowest."""
        return {
            "push": self.ratings == self.spread(self.max(self.ratings)),
            "nuke": self.ratings == self.spread(-self.max(-self.ratings)),
        }

    def standardized(self) -> Floats:
        """Return ratings with a mean of 0 and a norm of 1 per user, or 0 where all are equal."""
        # Without the shift, rounding would leave a constant profile a tiny variance.
        shifted = self.ratings - self.spread(self.ratings[self.starts])
        centered = shifted - self.spread(self.sum(shifted) / self.lengths)
        return centered * self.spread(ratio(1, np.sqrt(self.sum(centered**2))))

    def fingerprints(self, item_keys: NDArray[np.integer[Any]] | None = None) -> NDArray[np.uint64]:
        """Hash each user's ratings and their items, or the ``item_keys`` that stand for those."""
        keys = self.items if item_keys is None else item_keys[self.items]
        # Adding 0 turns -0.0 into 0.0.
        return self.sum(_mix(_mix(keys.astype(np.uint64) + 1) ^ (self.ratings + 0).view(np.uint64)))


def ratio(numerators: Any, denominators: NDArray[Any]) -> Floats:
    """Divide, with 0 wherever the denominator is 0."""
    zeros = np.zeros(denominators.shape)
    return np.divide(numerators, denominators, out=zeros, where=denominators != 0)


def is_among(values: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Do as ``np.isin`` does, without a pass over ``ordered`` for every block."""
    if ordered.size == 0:
        return np.zeros(len(values), bool)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble ``bits`` in place, as the SplitMix64 generator does."""
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> 31
    return bits
