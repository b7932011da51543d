"""Batches of images, in the form that suits how full they are."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skshill.detectors.neural._architecture import POOL, Architecture
from skshill.detectors.neural._cells import ActiveCells, find_active_cells

# Sparse images are kept between epochs up to this many stored pixels (256 MiB).
_MOST_KEPT_PIXELS = 2**25
# Where more of the first stage's cells than this are active, convolving everything is quicker.
_MOST_ACTIVE_SHARE = 0.6
_USERS_SAMPLED = 64
_CELLS_PER_PREDICTION = 2**17


class Images:
    """Draws the images of chosen users, as active cells or as a dense array."""

    def __init__(self, ratings: sparse.csr_array, architecture: Architecture) -> None:
        self._ratings = ratings
        self.architecture = architecture
        self._layout = architecture.layout
        self._n_pixels = self._layout.count_pixels(ratings)
        affordable = self._n_pixels.sum() <= _MOST_KEPT_PIXELS
        self._images = self._layout.draw(ratings) if affordable else None

    def __len__(self) -> int:
        return self._ratings.shape[0]

    def are_mostly_blank(self) -> bool:
        """Say whether active cells are the quicker form, judging by evenly spaced users."""
        rows = np.arange(0, len(self), math.ceil(len(self) / _USERS_SAMPLED))
        n_cells = len(rows) * math.prod(self.architecture.grids[1])
        return len(self.active_cells(rows).pixels) <= _MOST_ACTIVE_SHARE * n_cells

    def prediction_rows(self, skip_blanks: bool) -> list[NDArray[np.intp]]:
        """Return every user in order, in batches of about equal work."""
        grids = self.architecture.grids
        n_cells = np.minimum(self._n_pixels * POOL**2, math.prod(grids[1])) + 1
        if not skip_blanks:
            n_cells[:] = math.prod(grids[1])
        elif self.architecture.hidden_units:
            n_cells += math.prod(grids[-1])
        batch_numbers = n_cells.cumsum() // _CELLS_PER_PREDICTION
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(batch_numbers)) + 1)

    def active_cells(self, rows: NDArray[np.intp]) -> ActiveCells:
        return find_active_cells(*self._locate(rows), self.architecture)

    def dense(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        images, rows = self._locate(rows)
        return self._layout.to_dense(images[rows])

    def _locate(self, rows: NDArray[np.intp]) -> tuple[sparse.csr_array, NDArray[np.intp]]:
        """Return sparse images that include those of ``rows``, and where among them they are."""
        if self._images is None:
            return self._layout.draw(self._ratings[rows]), np.arange(len(rows))
        return self._images, rows


@dataclass(frozen=True)
class Course:
    """What a network trains on, and in which order."""

    images: Images
    targets: NDArray[np.float32]
    sample_weight: NDArray[np.float32]
    batch_size: int
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.images) / self.batch_size)

    def batches(self, draw: Callable[[NDArray[np.intp]], Any]) -> Iterator[tuple[Any, ...]]:
        """Yield (inputs, targets, weights) without end, shuffling the users for each epoch."""
        rng = np.random.default_rng(self.seed)
        while True:
            order = rng.permutation(len(self.images))
            for start in range(0, len(order), self.batch_size):
                rows = order[start : start + self.batch_size]
                yield draw(rows), self.targets[rows], self.sample_weight[rows]
