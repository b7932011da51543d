"""How well a user's items belong together. People have tastes, and generators have none."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from skshill.detectors.campaigns._ballots import Ballots, Floats
from skshill.detectors.campaigns._keys import Keys, draws

_N_TASTES, _N_PASSES = 16, 5
# Added to every count, so that a few users with a few items of their own do not make a taste.
_DAMPING = 5


def coherence(matrix: sparse.csr_array, ballots: Ballots, item_keys: Keys) -> Floats:
    """Return how alike the audiences of two of each user's items are, on average.

    Tastes are the leading singular vectors of who rated what, beyond popularity.
    """
    rated = sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    is_telling = ~ballots.is_short
    rated, lengths = rated[is_telling], ballots.lengths[is_telling, None]
    counts = rated.sum(axis=0)[:, None]
    in_class = sparse.csr_array((np.ones(len(counts)), (ballots.classes, np.arange(len(counts)))))

    def centred(sums: Floats) -> Floats:
        usual = in_class @ sums / np.maximum(in_class @ counts, 1)
        return sums - counts * usual[ballots.classes]

    audiences = centred(counts * draws(item_keys, _N_TASTES))
    for _ in range(_N_PASSES):
        items = audiences / (counts + _DAMPING)
        strengths, axes = np.linalg.eigh(items.T @ audiences)
        # An axis with no strength is rounding noise, which depends on the order of the rows.
        tastes = rated @ (items @ (axes / np.sqrt(strengths.clip(0) + 1e-9 * counts.sum() + 1e-9)))
        tastes /= lengths + _DAMPING
        audiences = centred(rated.T @ tastes)

    noise = (counts + _DAMPING) * (lengths * tastes**2).sum() / max(counts.sum(), 1)
    sizes = np.sqrt((audiences**2).sum(axis=1) + noise.ravel() + 1e-12)
    found = np.zeros(matrix.shape[0])
    found[is_telling] = _mean_product(rated.indptr, rated.indices, tastes, audiences, sizes)
    return found


@njit(cache=True)
def _mean_product(
    starts: NDArray[Any], items: NDArray[Any], tastes: Floats, audiences: Floats, sizes: Floats
) -> Floats:
    """Average over each user's pairs of items, with the user left out of both audiences."""
    means, total = np.empty(len(tastes)), np.empty(_N_TASTES)
    for user in range(len(tastes)):
        total[:], squares = 0.0, 0.0
        for item in items[starts[user] : starts[user + 1]]:
            weight = 1 / sizes[item]
            for axis in range(_N_TASTES):
                value = (audiences[item, axis] - tastes[user, axis]) * weight
                total[axis] += value
                squares += value * value
        length = float(starts[user + 1] - starts[user])
        means[user] = ((total * total).sum() - squares) / (length * (length - 1))
    return means
