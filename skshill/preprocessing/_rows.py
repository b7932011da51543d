"""Users' ratings as compiled loops take them, and hashes by which a profile is recognised."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

Hashes = NDArray[np.uint64]


class Rows(NamedTuple):
    """The arrays of a compressed matrix. Unsigned indices spare a loop its test for negatives."""

    starts: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    values: NDArray[Any]

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


@njit(cache=True)
def fingerprints(rows: Rows) -> Hashes:
    """Hash each row's pairs of a column and a value, whatever their order."""
    hashes = np.zeros(len(rows.starts) - 1, np.uint64)
    for row in range(len(hashes)):
        for stored in range(rows.starts[row], rows.starts[row + 1]):
            # Adding 0 turns -0.0 into 0.0.
            bits = np.float64(rows.values[stored] + 0.0).view(np.uint64)
            hashes[row] += _mix(_mix(~np.uint64(rows.columns[stored])) ^ bits)
    return hashes


@njit(cache=True)
def _mix(bits: Any) -> Any:
    """Scramble 64 bits, as the SplitMix64 generator does."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def is_among(hashes: Hashes, ordered: Hashes) -> NDArray[np.bool_]:
    """Do as ``np.isin`` does, in a time that hardly grows with ``ordered``."""
    if ordered.size == 0:
        return np.zeros(len(hashes), bool)
    return ordered.take(ordered.searchsorted(hashes), mode="clip") == hashes
