"""Estimators that tell attackers from genuine users."""

from skshill.detectors._calibration import conformal_flags
from skshill.detectors._planted import PlantedAttackClassifier
from skshill.detectors.baselines import (
    PCAVarSelectDetector,
    ProfileLengthDetector,
    SSADRCoFClassifier,
)
from skshill.detectors.campaigns import CampaignDetector
from skshill.detectors.hmm import UDHMMDetector, WardpHMMDetector
from skshill.detectors.neural import CNNLSTMClassifier, CNNSADClassifier, DLDRAClassifier
from skshill.detectors.shilling import ShillingClassifier

__all__ = [
    "CNNLSTMClassifier",
    "CNNSADClassifier",
    "CampaignDetector",
    "DLDRAClassifier",
    "PCAVarSelectDetector",
    "PlantedAttackClassifier",
    "ProfileLengthDetector",
    "SSADRCoFClassifier",
    "ShillingClassifier",
    "UDHMMDetector",
    "WardpHMMDetector",
    "conformal_flags",
]
