"""Hyperparameter search by Harris Hawks optimization, for any scikit-learn estimator."""

from skshill.model_selection._dimensions import Integer, Real
from skshill.model_selection._plot import ParameterScoreDisplay, SearchHistoryDisplay
from skshill.model_selection._search import HHOSearchCV
from skshill.model_selection._split import SemiSupervisedKFold

__all__ = [
    "HHOSearchCV",
    "Integer",
    "ParameterScoreDisplay",
    "Real",
    "SearchHistoryDisplay",
    "SemiSupervisedKFold",
]
