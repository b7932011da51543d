"""Training and prediction on the CPU with TensorFlow, without the cost of dense stock layers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from skshill.detectors.neural._batches import Course, Images
from skshill.detectors.neural._forward import logits


def train(
    weights: Sequence[tf.Variable], adam: keras.optimizers.Adam, course: Course
) -> Iterator[float]:
    """Train ``weights`` for one more epoch each time it is asked, and yield that epoch's loss."""
    images = course.images
    mostly_blank = images.are_mostly_blank()
    next_batch = _as_op(course.batches(images.active_cells if mostly_blank else images.dense))
    apply_gradients = _fused_adam(adam, weights)

    @tf.autograph.experimental.do_not_convert
    def step(number: tf.Tensor) -> tf.Tensor:
        batch, target, weight = next_batch()
        values = [variable.read_value() for variable in weights]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            predicted = logits(batch, tf.size(target), values, images.architecture)
            total = tf.reduce_sum(weight * tf.nn.softplus((1 - 2 * target) * predicted))
            loss = total / tf.cast(tf.size(target), tf.float32)
        apply_gradients(tape.gradient(loss, values), tf.cast(number + 1, tf.float32))
        return total

    # The steps run inside a tf.data pipeline. That spares each a round trip through Python, and
    # it is the one way to keep small operations on one thread without a process-wide setting.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    if mostly_blank:
        options.threading.max_intra_op_parallelism = 1
    epochs = tf.data.Dataset.counter().map(step).batch(course.steps_per_epoch).with_options(options)
    for totals in epochs.as_numpy_iterator():
        yield float(totals.sum(dtype=np.float64)) / len(images)


def predict(weights: Sequence[tf.Variable], images: Images) -> NDArray[np.float64]:
    """Return every user's log-odds."""
    # In float32 the last digits would depend on who else is in the batch.
    values = [tf.cast(variable, tf.float64) for variable in weights]
    return np.concatenate(
        [
            logits(images.active_cells(rows), len(rows), values, images.architecture).numpy()
            for rows in images.prediction_rows()
        ]
    )


def _as_op(batches: Iterator[Any]) -> Callable[[], Any]:
    """Let a graph take the next of ``batches``: nested arrays that differ only in length."""
    first = next(batches)
    arrays = tf.nest.flatten(first)
    flat_batches = map(tf.nest.flatten, chain([first], batches))

    def call() -> Any:
        tensors = tf.numpy_function(lambda: next(flat_batches), [], [a.dtype for a in arrays])
        for tensor, array in zip(tensors, arrays, strict=True):
            tensor.set_shape((None, *array.shape[1:]))
        return tf.nest.pack_sequence_as(first, tensors)

    return call


def _fused_adam(
    adam: keras.optimizers.Adam, weights: Sequence[tf.Variable]
) -> Callable[[Sequence[tf.Tensor], tf.Tensor], None]:
    """Return Keras's Adam update as one operation per weight, where Keras uses a dozen."""
    moments = [[tf.Variable(tf.zeros_like(weight)) for _ in "mv"] for weight in weights]
    settings = {
        "lr": float(adam.learning_rate),
        "beta1": adam.beta_1,
        "beta2": adam.beta_2,
        "epsilon": adam.epsilon,
    }

    def apply(gradients: Sequence[tf.Tensor], step: tf.Tensor) -> None:
        powers = {"beta1_power": adam.beta_1**step, "beta2_power": adam.beta_2**step}
        dense_gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        with tf.control_dependencies(dense_gradients):
            for weight, (m, v), gradient in zip(weights, moments, dense_gradients, strict=True):
                tf.raw_ops.ResourceApplyAdam(
                    var=weight.handle, m=m.handle, v=v.handle, grad=gradient, **settings, **powers
                )

    return apply
