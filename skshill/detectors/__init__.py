"""Estimators that tell attackers from genuine users."""
