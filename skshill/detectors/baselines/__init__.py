"""The methods that the papers compare with, and a control."""

from skshill.detectors.baselines._length import ProfileLengthDetector
from skshill.detectors.baselines._pca import PCAVarSelectDetector
from skshill.detectors.baselines._ssadr_cof import SSADRCoFClassifier

__all__ = ["PCAVarSelectDetector", "ProfileLengthDetector", "SSADRCoFClassifier"]
