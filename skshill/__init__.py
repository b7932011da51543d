"""Find shilling attacks in ratings data, with scikit-learn estimators."""

from skshill.detectors import (
    CNNSADClassifier,
    DLDRAClassifier,
    PlantedAttackClassifier,
    UDHMMDetector,
    WardpHMMDetector,
)
from skshill.evaluation import planted_attack_scorer
from skshill.model_selection import HHOSearchCV
from skshill.preprocessing import ToMatrix
from skshill.profiles import Profiles

__all__ = [
    "CNNSADClassifier",
    "DLDRAClassifier",
    "HHOSearchCV",
    "PlantedAttackClassifier",
    "Profiles",
    "ToMatrix",
    "UDHMMDetector",
    "WardpHMMDetector",
    "planted_attack_scorer",
]
