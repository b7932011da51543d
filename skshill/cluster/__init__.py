"""Ward_p clustering, for data of any kind."""

from skshill.cluster._ward_p import WardP

__all__ = ["WardP"]
