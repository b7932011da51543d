"""What every estimator's ``fit`` may need."""

from sklearn.base import BaseEstimator


def forget_fit(estimator: BaseEstimator) -> None:
    """Drop the fitted attributes, so that a refit cannot mix old results with new ones."""
    for name in [name for name in vars(estimator) if name.endswith("_") and name[0] != "_"]:
        delattr(estimator, name)
