"""ShillingClassifier, which learns from whatever labels there are."""

from skshill.detectors.shilling._classifier import ShillingClassifier

__all__ = ["ShillingClassifier"]
