"""Splits and scorers for measuring detectors."""

from skshill.evaluation._splits import Split, paper_split

__all__ = ["Split", "paper_split"]
