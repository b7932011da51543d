"""Find shilling attacks in ratings data, with scikit-learn estimators."""

from skshill.profiles import Profiles

__all__ = ["Profiles"]
