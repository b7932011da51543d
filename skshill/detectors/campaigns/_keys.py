"""Random-looking numbers that follow from who rated what, and from no id or position.

Seeded random numbers go to rows and columns in their order, so shuffling would change the result.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Keys: TypeAlias = NDArray[np.uint64]


def structural_keys(matrix: sparse.csr_array) -> tuple[Keys, Keys]:
    """Return a key for each user and for each item, which hashes its surroundings."""
    # Sums of integers wrap around exactly, so the order of their terms leaves no trace.
    ones = sparse.csr_array(
        (np.ones(matrix.nnz, np.uint64), matrix.indices, matrix.indptr), matrix.shape
    )
    users = _scramble(np.diff(matrix.indptr))
    for _ in range(2):
        items = _scramble(ones.T @ users)
        users = _scramble(ones @ items)
    return users, items


def draws(keys: Keys, count: int) -> NDArray[np.uint16]:
    """Return ``count`` uniform numbers for each key, of shape (len(keys), count)."""
    columns = [_scramble(keys + np.uint64(salt)).astype(np.uint16) for salt in range(count)]
    return np.column_stack(columns)


def _scramble(values: NDArray[Any]) -> Keys:
    return pd.util.hash_array(values.astype(np.uint64) + np.uint64(1))
