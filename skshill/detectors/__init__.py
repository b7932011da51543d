"""Estimators that tell attackers from genuine users."""

from skshill.detectors._planted import PlantedAttackClassifier
from skshill.detectors.hmm import UDHMMDetector, WardpHMMDetector
from skshill.detectors.neural import CNNSADClassifier, DLDRAClassifier

__all__ = [
    "CNNSADClassifier",
    "DLDRAClassifier",
    "PlantedAttackClassifier",
    "UDHMMDetector",
    "WardpHMMDetector",
]
