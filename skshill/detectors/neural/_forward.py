"""The stock network's function, computed with less work.

Both routes pool before they activate, which gives the same result on a quarter of the values
because every supported activation is monotonic.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from skshill.detectors.neural._architecture import POOL, SIGMOID_CENTRING, Architecture
from skshill.detectors.neural._cells import ActiveCells


def logits(
    batch: ActiveCells | tf.Tensor,
    n_users: int | tf.Tensor,
    weights: Sequence[tf.Tensor],
    architecture: Architecture,
) -> tf.Tensor:
    """Return the log-odds for a batch of active cells or of dense images.

    ``weights`` are the stock network's: each stage's kernel, then each dense kernel and bias.
    """
    n_stages = len(architecture.filters)
    kernels = [_pooling_kernel(kernel) for kernel in weights[:n_stages]]
    dense = weights[n_stages:]
    (first, bias), *later_layers = zip(dense[::2], dense[1::2], strict=True)

    if isinstance(batch, ActiveCells):
        table = tf.cast(_active_stages(batch, kernels, architecture), first.dtype)
        values = _flatten_and_multiply(table, batch, n_users, first) + bias
    else:
        grid = tf.cast(_dense_stages(batch, kernels, architecture), first.dtype)
        values = tf.reshape(grid, (-1, first.shape[0])) @ first + bias
    for kernel, bias in later_layers:
        values = _activate(values, architecture) @ kernel + bias
    return tf.reshape(values, [-1])


def _active_stages(
    cells: ActiveCells, kernels: list[tf.Tensor], architecture: Architecture
) -> tf.Tensor:
    """Return the last stage's table: a blank cell, and then each active cell."""
    table = cells.pixels
    for link, kernel in zip((None, *cells.links), kernels, strict=True):
        patches = table if link is None else tf.gather(table, link)
        matrix = tf.reshape(kernel, (-1, kernel.shape[-1]))
        windows = tf.reshape(patches, (-1, matrix.shape[0])) @ matrix
        table = _activate(_pool(windows), architecture)
    return table


def _dense_stages(
    images: tf.Tensor, kernels: list[tf.Tensor], architecture: Architecture
) -> tf.Tensor:
    grid = tf.pad(images, [(0, 0), *architecture.padding, (0, 0)])
    for shape, kernel in zip(architecture.grids[1:], kernels, strict=True):
        table = _pool(tf.nn.conv2d(grid, kernel, strides=POOL, padding="VALID"))
        grid = tf.reshape(_activate(table, architecture), (-1, *shape, table.shape[1]))
    return grid


def _pooling_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """Return one wider kernel that convolves at every position of a pooling window at once."""
    shifts = [(before, POOL - 1 - before) for before in range(POOL)]
    return tf.concat(
        [tf.pad(kernel, [down, across, (0, 0), (0, 0)]) for down in shifts for across in shifts], 3
    )


def _pool(windows: tf.Tensor) -> tf.Tensor:
    """Return a row per pooled cell, from the output of a `_pooling_kernel`."""
    return tf.reduce_max(tf.reshape(windows, (-1, POOL**2, windows.shape[-1] // POOL**2)), axis=1)


def _activate(values: tf.Tensor, architecture: Architecture) -> tf.Tensor:
    values = keras.activations.get(architecture.activation)(values)
    if architecture.activation == "sigmoid":
        return values * SIGMOID_CENTRING["scale"] + SIGMOID_CENTRING["offset"]
    return values


def _flatten_and_multiply(
    table: tf.Tensor, cells: ActiveCells, n_users: int | tf.Tensor, kernel: tf.Tensor
) -> tf.Tensor:
    """Apply a dense kernel to each user's flattened grid, given only its active cells."""
    n_filters, (n_inputs, n_units) = table.shape[1], kernel.shape
    if n_units == 1:
        products = table * tf.gather(tf.reshape(kernel, (-1, n_filters)), cells.places)
        per_user = tf.math.unsorted_segment_sum(products, cells.users, n_users)
        return tf.reduce_sum(per_user, axis=1, keepdims=True)
    # For a wide layer, one full product is quicker than a small one for each cell.
    grid = tf.scatter_nd(
        tf.stack([cells.users, cells.places], 1), table, (n_users, n_inputs // n_filters, n_filters)
    )
    return tf.reshape(grid, (-1, n_inputs)) @ kernel
