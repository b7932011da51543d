"""The convolutional detectors. Keras and TensorFlow load on the first fit."""

from skshill.detectors.neural._cnn_lstm import CNNLSTMClassifier
from skshill.detectors.neural._cnn_sad import CNNSADClassifier
from skshill.detectors.neural._dl_dra import DLDRAClassifier

__all__ = ["CNNLSTMClassifier", "CNNSADClassifier", "DLDRAClassifier"]
