"""Learning from verdicts that cover only a corner of the site."""

from functools import partial

import numpy as np
from scipy.special import expit

from skshill.detectors.shilling._lesson import Lesson, Users
from skshill.detectors.shilling._links import signature
from skshill.detectors.shilling._models import Bag, Folds, Logistic
from skshill.detectors.shilling._site import Floats, Mask
from skshill.detectors.shilling._traits import Table

# An attack verdict stands for at most this many unlabelled lookalikes.
_MOST_LOOKALIKES = 10
_TRAIT_PENALTY, _SIGNATURE_PENALTY = 10, 0.02
_FADE = 3


class LeadLearner:
    """Looks for the lookalikes of the confirmed attackers.

    It tells those from everyone else, and then allows for the share of such users that have a
    verdict, which is how positive and unlabelled data is usually learned from.

    Parameters
    ----------
    lesson : Lesson
    explained : ndarray of bool of shape (n_site_users,)
        The accounts of campaigns that are already found, which are no leads.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users,)
        Log-odds, out of fold.
    """

    def __init__(self, lesson: Lesson, explained: Mask) -> None:
        n_users, verdicts = len(explained), lesson.verdicts
        explained = np.pad(explained, (0, len(verdicts) - n_users)) & (verdicts != 0)
        is_lead = (verdicts == 1) & ~explained
        self._bag, self.fitted = None, np.full(n_users, -np.inf)
        if is_lead.sum() < 2:
            return
        table = lesson.gather(_table)
        folds = Folds(table, np.where(explained, -1, is_lead))
        penalty = np.append(np.full(table.shape[1] - 1, _TRAIT_PENALTY), _SIGNATURE_PENALTY)
        self._bag = Bag(partial(Logistic.fit, penalty=penalty), table, folds)
        odds = self._bag.log_odds(table, folds)
        covered = expit(odds[is_lead]).mean().clip(1e-9, 0.99)
        # Leads that do not even find each other stand for nobody.
        self._offset = np.log(min(1 / covered - 1, covered * _MOST_LOOKALIKES**2))
        self.fitted = self._adjust(odds[:n_users])

    def log_odds(self, users: Users) -> Floats:
        """Score users who are not on the site."""
        if self._bag is None:
            return np.full(len(users.traits), -np.inf)
        return self._adjust(self._bag.log_odds(_table(users)))

    def _adjust(self, odds: Floats) -> Floats:
        """Allow for the lookalikes without a verdict, and let a faint likeness fade fast."""
        odds = odds + self._offset
        return np.minimum(odds, _FADE * odds)


def _table(users: Users) -> Table:
    shared = users.company.reduce(np.maximum, signature(users.company)).astype(np.float32)
    return np.column_stack([users.plain, shared])
