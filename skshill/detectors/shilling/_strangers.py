"""How the first account of a new campaign looks: as the known attackers do without each other."""

import numpy as np

from skshill.detectors.shilling._features import Features
from skshill.detectors.shilling._lesson import Lesson
from skshill.detectors.shilling._models import Folds, Logistic
from skshill.detectors.shilling._site import Company

# A smaller weight is not worth a model.
_LEAST_WEIGHT = 0.05


def fit_strangers(
    lesson: Lesson, features: Features, folds: Folds, penalty: float, weight: float
) -> Logistic | None:
    """Model the log-odds of such an account, if there are ``weight`` for each familiar attacker."""
    site = lesson.parts[0].company.site
    attackers, used = site.verdicts == 1, np.isin(np.arange(len(site.X)), folds.rows)
    genuine = used & ~attackers
    if weight < _LEAST_WEIGHT or not (attackers.any() and site.lengths[genuine].any()):
        return None
    apart, smaller = features.without(site, attackers)
    # Genuine users are shown on both sites, or the model would just tell the sites apart.
    table = np.concatenate(
        [
            features.fitted[genuine],
            apart.describe(smaller.some(genuine[~attackers])),
            apart.describe(Company(smaller, site.X[used & attackers])),
            *(injected.features for injected in lesson.parts[1:]),
        ]
    )
    y = (np.arange(len(table)) >= 2 * genuine.sum()).astype(np.intp)
    weights = np.bincount(folds.y, folds.weights) / np.bincount(y)
    model = Logistic.fit(table, y, weights[y], penalty)
    return model._replace(intercept=model.intercept + np.log(weight))
