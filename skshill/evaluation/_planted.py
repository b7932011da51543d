"""Scoring a detector on clean data, by planting a campaign in it."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.utils import check_random_state

from skshill._sklearn import validate_params
from skshill.attacks import BaseAttack, MixedAttack
from skshill.preprocessing import ToMatrix, takes_profiles
from skshill.profiles import ProfilesLike, as_profiles


@dataclass(frozen=True)
class _PlantedAttackScorer:
    attack: Any
    scorer: Any
    seed: int

    def __call__(self, estimator: Any, X: ProfilesLike, y: ArrayLike | None = None) -> float:
        X = as_profiles(X)
        # A scorer is not told which fold it has, so the fold's own ratings pick the campaign.
        seed = self.seed
        for part in (X.matrix.indptr, X.matrix.indices, X.matrix.data):
            seed = zlib.crc32(part.astype(np.float64).data, seed)
        attack = clone(self.attack).set_params(random_state=seed)
        attacked, labels = attack.inject(X, y)
        pos_label = 1 if attack.pos_label is None else attack.pos_label
        scorer = self.scorer or make_scorer(f1_score, pos_label=pos_label)
        if takes_profiles(estimator):
            return scorer(estimator, attacked, labels)
        return scorer(estimator, ToMatrix().fit_transform(attacked), labels)


@validate_params(
    {"attack": [BaseAttack, MixedAttack], "scoring": [str, callable, None]},
    prefer_skip_nested_validation=True,
)
def planted_attack_scorer(attack: Any, scoring: Any = None) -> _PlantedAttackScorer:
    """Make a scorer that plants a campaign in the data that it scores, to tune without labels.

    Each validation fold gets a campaign of its own, which is the same for every candidate and
    separate from any fakes made for training. With no ``y``, the real users count as genuine.

    Parameters
    ----------
    attack : attack
        Its ``random_state`` picks the campaigns; None counts as 0, so that a search can resume.
        Its ``pos_label`` names the attack class.
    scoring : str or callable, default=None
        A scikit-learn scorer, or its name. By default, the F1 of the attack class.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y=None)``, for the ``scoring`` of a search or a cross-validation.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from skshill.attacks import RandomAttack
    >>> from skshill.datasets import make_ratings
    >>> from skshill.detectors import PlantedAttackClassifier
    >>> attack = RandomAttack(attack_size=0.5, filler_size=0.05, random_state=0)
    >>> detector = PlantedAttackClassifier(BernoulliNB(), attack)
    >>> scorer = planted_attack_scorer(attack)
    >>> scores = cross_val_score(detector, make_ratings(random_state=0), scoring=scorer, cv=3)
    >>> bool(scores.min() > 0.9)
    True
    """
    seed = check_random_state(attack._seed() or 0).randint(2**31 - 1)
    return _PlantedAttackScorer(clone(attack), get_scorer(scoring), seed)
