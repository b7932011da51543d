"""CampaignDetector, which finds who attacked which items, when and how, without labels."""

from skshill.detectors.campaigns._detector import CampaignDetector

__all__ = ["CampaignDetector"]
