"""Splits and scorers for measuring detectors."""

from skshill.evaluation._planted import planted_attack_scorer
from skshill.evaluation._splits import Split, paper_split

__all__ = ["Split", "paper_split", "planted_attack_scorer"]
