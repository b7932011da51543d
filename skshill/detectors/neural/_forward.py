"""The stock network's function, computed with less work.

Both routes pool before they add the bias and activate, which gives the same result on a quarter
of the values because every supported activation is monotonic.
"""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from skshill.detectors.neural._architecture import POOL, Architecture
from skshill.detectors.neural._cells import ActiveCells

Activation = Callable[[tf.Tensor], tf.Tensor]
Layer = tuple[tf.Tensor, tf.Tensor]


def logits(
    batch: ActiveCells | tf.Tensor,
    n_users: int | tf.Tensor,
    weights: Sequence[tf.Tensor],
    architecture: Architecture,
) -> tf.Tensor:
    """Return the log-odds for a batch of active cells or of dense images.

    ``weights`` are the stock network's: a kernel and a bias for each layer in turn.
    """
    activation = keras.activations.get(architecture.activation)
    layers = list(zip(weights[::2], weights[1::2], strict=True))
    stages = layers[: len(architecture.filters)]
    (kernel, bias), *later_layers = layers[len(stages) :]

    if isinstance(batch, ActiveCells):
        table = _active_stages(batch, stages, activation)
        values = _flatten_and_multiply(table, batch, n_users, kernel) + bias
    else:
        grid = _dense_stages(batch, stages, activation, architecture)
        values = tf.reshape(grid, (-1, kernel.shape[0])) @ kernel + bias
    for kernel, bias in later_layers:
        values = activation(values) @ kernel + bias
    return tf.reshape(values, [-1])


def _active_stages(cells: ActiveCells, stages: list[Layer], activation: Activation) -> tf.Tensor:
    """Return the last stage's table: the background, and then each active cell."""
    table = tf.cast(cells.pixels, stages[0][0].dtype)
    for link, (kernel, bias) in zip((None, *cells.links), stages, strict=True):
        patches = table if link is None else tf.gather(table, link)
        matrix = tf.reshape(_pooling_kernel(kernel), (-1, POOL**2 * kernel.shape[-1]))
        windows = tf.reshape(patches, (-1, matrix.shape[0])) @ matrix
        table = activation(tf.nn.bias_add(_pool(windows, kernel.shape[-1]), bias))
    return table


def _dense_stages(
    images: tf.Tensor, stages: list[Layer], activation: Activation, architecture: Architecture
) -> tf.Tensor:
    grid = tf.pad(tf.cast(images, stages[0][0].dtype), [(0, 0), *architecture.padding, (0, 0)])
    for shape, (kernel, bias) in zip(architecture.grids[1:], stages, strict=True):
        windows = tf.nn.conv2d(grid, _pooling_kernel(kernel), strides=POOL, padding="VALID")
        table = activation(tf.nn.bias_add(_pool(windows, kernel.shape[-1]), bias))
        grid = tf.reshape(table, (-1, *shape, kernel.shape[-1]))
    return grid


def _pooling_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """Return one wider kernel that convolves at every position of a pooling window at once."""
    shifts = [(before, POOL - 1 - before) for before in range(POOL)]
    return tf.concat(
        [tf.pad(kernel, [down, across, (0, 0), (0, 0)]) for down in shifts for across in shifts], 3
    )


def _pool(windows: tf.Tensor, n_filters: int) -> tf.Tensor:
    return tf.reduce_max(tf.reshape(windows, (-1, POOL**2, n_filters)), axis=1)


def _flatten_and_multiply(
    table: tf.Tensor, cells: ActiveCells, n_users: int | tf.Tensor, kernel: tf.Tensor
) -> tf.Tensor:
    """Apply a dense kernel: the blank image's result, plus what each active cell changes."""
    background, active = tf.split(table, [1, -1])
    by_place = tf.reshape(kernel, (-1, table.shape[1], kernel.shape[1]))
    changes = tf.expand_dims(active - background, 1) @ tf.gather(by_place, cells.places)
    per_user = tf.math.unsorted_segment_sum(tf.squeeze(changes, 1), cells.users, n_users)
    return per_user + background @ tf.reduce_sum(by_place, axis=0)
