"""The Keras model behind the neural detectors, and the one place that imports SciKeras."""

import math
from functools import partial
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray
from scikeras.wrappers import KerasClassifier
from scipy import sparse

from skshill.detectors.neural._architecture import POOL, SIGMOID_CENTRING, Architecture
from skshill.detectors.neural._batches import Course, Images

_LOSS = "binary_crossentropy"


def stock_layers(architecture: Architecture, seed: int) -> list[Any]:
    """Return the network as stock Keras layers, which start from weights fixed by ``seed``."""
    seeds = np.random.default_rng(seed)

    def start() -> dict[str, Any]:
        return {"kernel_initializer": keras.initializers.GlorotUniform(int(seeds.integers(2**31)))}

    def activation() -> list[Any]:
        plain = keras.layers.Activation(architecture.activation)
        is_sigmoid = architecture.activation == "sigmoid"
        return [plain, keras.layers.Rescaling(**SIGMOID_CENTRING)] if is_sigmoid else [plain]

    layers = [
        keras.Input((*architecture.layout.shape, 1)),
        keras.layers.ZeroPadding2D(architecture.padding),
    ]
    for filters in architecture.filters:
        layers += [
            keras.layers.Conv2D(filters, architecture.kernel_size, use_bias=False, **start()),
            *activation(),
            keras.layers.MaxPooling2D(POOL),
        ]
    layers.append(keras.layers.Flatten())
    for units in architecture.hidden_units:
        layers += [keras.layers.Dense(units, **start()), *activation()]
    return [*layers, keras.layers.Dense(1, "sigmoid", **start())]


class RatingsNetwork(keras.Sequential):
    """Stock layers whose ``fit`` takes sparse rows of ratings and draws each batch's images."""

    def __init__(self, architecture: Architecture, seed: int) -> None:
        super().__init__(stock_layers(architecture, seed))
        self.architecture = architecture
        self.seed = seed

    def fit(
        self,
        x: sparse.csr_array,
        y: NDArray[Any],
        *,
        sample_weight: NDArray[np.float32],
        batch_size: int,
        epochs: int,
        verbose: int,
        **unused_scikeras_defaults: Any,
    ) -> keras.callbacks.History:
        """Train on shuffled batches, and stop early if the loss is no longer finite."""
        images = Images(x, self.architecture)
        course = Course(images, y.astype(np.float32).ravel(), sample_weight, batch_size, self.seed)
        if not has_fast_path():
            return super().fit(
                course.batches(images.dense),
                steps_per_epoch=course.steps_per_epoch,
                epochs=epochs,
                verbose=verbose,
                callbacks=[keras.callbacks.TerminateOnNaN()],
                shuffle=False,
            )

        from skshill.detectors.neural import _fast

        reports = keras.callbacks.CallbackList(
            add_history=True,
            add_progbar=bool(verbose),
            model=self,
            verbose=verbose,
            epochs=epochs,
            steps=course.steps_per_epoch,
        )
        losses = _fast.train([weight.value for weight in self.weights], self.optimizer, course)
        reports.on_train_begin()
        for epoch in range(epochs):
            reports.on_epoch_begin(epoch)
            loss = next(losses)
            reports.on_epoch_end(epoch, {"loss": loss})
            if not math.isfinite(loss):
                break
        return self.history

    def log_odds(self, ratings: sparse.csr_array) -> NDArray[np.float64]:
        """Return each user's output before the sigmoid, which would tie the confident ones."""
        images = Images(ratings, self.architecture)
        if has_fast_path():
            from skshill.detectors.neural import _fast

            return _fast.predict([weight.value for weight in self.weights], images)

        features = keras.Model(self.inputs[0], self.layers[-1].input)
        kernel, bias = (weight.astype(np.float64) for weight in self.layers[-1].get_weights())
        parts = [
            keras.ops.convert_to_numpy(features(images.dense(rows))) @ kernel + bias
            for rows in images.prediction_rows()
        ]
        return np.concatenate(parts).ravel()

    def __reduce__(self) -> tuple[Any, ...]:
        # Keras would write an archive with the optimiser's state, which takes longer than a fit.
        return _restore, (self.architecture, self.seed, self.get_weights())

    def __deepcopy__(self, memo: dict[int, Any]) -> "RatingsNetwork":
        return _restore(self.architecture, self.seed, self.get_weights())


def has_fast_path() -> bool:
    """Say whether Keras runs on TensorFlow and the CPU. Anywhere else the stock layers train."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.config.get_visible_devices("GPU")


def make_classifier(
    architecture: Architecture,
    *,
    learning_rate: float,
    batch_size: int,
    epochs: int,
    verbose: int,
    seed: int,
) -> KerasClassifier:
    """Return the SciKeras classifier that trains ``architecture`` on encoded ratings."""
    # SciKeras's own random_state would reseed the whole process while it fits.
    return KerasClassifier(
        partial(RatingsNetwork, architecture, seed),
        loss=_LOSS,
        optimizer=keras.optimizers.Adam,
        optimizer__learning_rate=learning_rate,
        batch_size=batch_size,
        epochs=epochs,
        verbose=verbose,
    )


def export(classifier: KerasClassifier) -> keras.Sequential:
    """Return a compiled copy of a fitted classifier's network that holds nothing but Keras."""
    network = classifier.model_
    stock = keras.Sequential(stock_layers(network.architecture, network.seed))
    stock.set_weights(network.get_weights())
    stock.compile(keras.optimizers.Adam(classifier.optimizer__learning_rate), _LOSS)
    return stock


def _restore(architecture: Architecture, seed: int, weights: list[NDArray[Any]]) -> RatingsNetwork:
    network = RatingsNetwork(architecture, seed)
    network.set_weights(weights)
    return network
