"""Turning profiles into what other estimators take."""

from skshill.preprocessing._features import ProfileFeatures
from skshill.preprocessing._images import ImageLayout, encode_ratings
from skshill.preprocessing._population import Population
from skshill.preprocessing._table import UserFeatures
from skshill.preprocessing._to_matrix import ToMatrix, takes_profiles

__all__ = [
    "ImageLayout",
    "Population",
    "ProfileFeatures",
    "ToMatrix",
    "UserFeatures",
    "encode_ratings",
    "takes_profiles",
]
