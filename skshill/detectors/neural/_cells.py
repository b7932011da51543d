"""Finding the few cells of a network that see a rating.

A profile's image is mostly blank, and every pooled cell that sees only blank pixels is 0. So a
stage is held as a table: row 0 stands for all of those, and each other row is one active
cell. This module works out which rows of one table feed each row of the next.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from skshill.detectors.neural._architecture import POOL, Architecture

Indices = NDArray[np.int32]


class ActiveCells(NamedTuple):
    """A batch of images, cut down to the cells that see a rating."""

    #: The pixels that each row of the first stage's table sees.
    pixels: NDArray[np.float32]
    #: For each later stage, the rows of the table before it that each of its rows sees.
    links: tuple[Indices, ...]
    #: The image, and the place in its grid, of each row of the last table.
    images: Indices
    places: Indices


def find_active_cells(
    images: sparse.csr_array, rows: NDArray[np.intp], architecture: Architecture
) -> ActiveCells:
    """Return the active cells of the flattened images ``images[rows]``."""
    pixels, starts, places = _take_rows(images.data, images.indices, images.indptr, rows)
    width = architecture.layout.shape[1]
    links = []
    for grid in architecture.grids[1:]:
        link, starts, places = _link_stage(starts, places, width, grid, architecture.patch_side)
        links.append(link)
        width = grid[1]
    # The blank row adds nothing, so the first image may as well own it.
    owners = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(starts[1:], prepend=0))
    return ActiveCells(pixels.take(links[0]), tuple(links[1:]), owners, places)


@njit(cache=True, nogil=True)
def _take_rows(
    data: NDArray[np.float32], indices: Indices, indptr: Indices, rows: NDArray[np.intp]
) -> tuple[NDArray[np.float32], Indices, Indices]:
    """Return some rows of a CSR matrix as a table. SciPy's indexing would outlast a small step."""
    starts = np.ones(len(rows) + 1, np.int32)
    for image, row in enumerate(rows):
        starts[image + 1] = starts[image] + indptr[row + 1] - indptr[row]
    pixels = np.zeros(starts[-1], np.float32)
    places = np.zeros(starts[-1], np.int32)
    for image, row in enumerate(rows):
        for offset in range(starts[image + 1] - starts[image]):
            pixels[starts[image] + offset] = data[indptr[row] + offset]
            places[starts[image] + offset] = indices[indptr[row] + offset]
    return pixels, starts, places


@njit(cache=True, nogil=True)
def _link_stage(
    starts: Indices, places: Indices, width: int, grid: tuple[int, int], patch_side: int
) -> tuple[Indices, Indices, Indices]:
    """Return the next table's links, each image's first row in it, and its rows' places."""
    n_images, n_places = len(starts) - 1, grid[0] * grid[1]
    reach = (patch_side + POOL - 1) // POOL
    most_rows = 1 + min(len(places) * reach**2, n_images * n_places)
    links = np.empty((most_rows, patch_side**2), np.int32)
    next_places = np.empty(most_rows, np.int32)
    next_starts = np.ones(n_images + 1, np.int32)
    row_at = np.zeros(n_places, np.int32)
    links[0], next_places[0], n_rows = 0, 0, 1

    for image in range(n_images):
        for source in range(starts[image], starts[image + 1]):
            y, x = divmod(places[source], width)
            for down in range(max(0, (y - patch_side) // POOL + 1), min(grid[0], y // POOL + 1)):
                for across in range(
                    max(0, (x - patch_side) // POOL + 1), min(grid[1], x // POOL + 1)
                ):
                    place = down * grid[1] + across
                    # A row below this image's first is left over from an earlier image.
                    if row_at[place] < next_starts[image]:
                        row_at[place], next_places[n_rows], links[n_rows] = n_rows, place, 0
                        n_rows += 1
                    tap = (y - down * POOL) * patch_side + x - across * POOL
                    links[row_at[place], tap] = source
        next_starts[image + 1] = n_rows
    return links[:n_rows], next_starts, next_places[:n_rows]
