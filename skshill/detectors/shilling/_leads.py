"""Learning from verdicts that cover only a corner of the site."""

from functools import partial

import numpy as np
from scipy.special import expit

from skshill.detectors.shilling._guards import MOST_LOOKALIKES
from skshill.detectors.shilling._lesson import Lesson, Users
from skshill.detectors.shilling._links import signature
from skshill.detectors.shilling._models import Bag, Folds, Logistic
from skshill.detectors.shilling._sums import Floats, Table

_PLACE_PENALTY, _FEATURE_PENALTY, _SIGNATURE_PENALTY = 1.0, 10.0, 0.02
_PLACE_SLOPE = 1
# Negative log-odds are tripled, unless the user casts a rare vote that half the attackers share.
_FADE, _CLEAR_SIGNATURE = 3, 0.2
# Leads come from the queue if they hold this share of as many of its first places.
_TOP_SHARE = 0.2
_NO_LIKENESS = -100.0


class LeadLearner:
    """Looks for the lookalikes of the confirmed attackers.

    It tells those from everyone else, and then allows for the share of such users that have a
    verdict, which is how positive and unlabelled data is usually learned from. Accounts that a
    campaign already explains are no leads.

    Attributes
    ----------
    fitted : ndarray of shape (n_site_users,)
        Log-odds, out of fold.
    """

    is_calibrated = False

    def __init__(self, lesson: Lesson, *, is_biased: bool) -> None:
        n_users, verdicts = len(lesson.parts[0].features), lesson.verdicts
        explained = lesson.explained & (verdicts != 0)
        is_lead = (verdicts == 1) & ~explained
        self._bag, self.fitted = None, np.full(n_users, _NO_LIKENESS)
        if is_lead.sum() < 2:
            return
        table = lesson.gather(_table)
        places = lesson.parts[0].places
        is_top = places >= np.sort(places)[-is_lead.sum() :][0]
        self._is_picked = is_biased or is_lead[:n_users][is_top].mean() >= _TOP_SHARE
        folds = Folds(table, np.where(explained, -1, is_lead))
        penalty = np.full(table.shape[1], _FEATURE_PENALTY)
        penalty[[0, -1]] = _PLACE_PENALTY, _SIGNATURE_PENALTY
        # Among lookalikes, the queue keeps its say.
        prior = _PLACE_SLOPE * (np.arange(len(penalty)) == 0)
        self._bag = Bag(partial(Logistic.fit, penalty=penalty, prior=prior), table, folds)
        odds = self._bag.log_odds(table, folds)
        covered = expit(odds[is_lead]).mean().clip(1e-9, 0.99)
        # Leads that do not even find each other stand for nobody.
        self._offset = np.log(min(1 / covered - 1, covered * MOST_LOOKALIKES**2))
        self.fitted = self._adjust(odds, table)[:n_users]

    def log_odds(self, users: Users) -> Floats:
        """Score users who are not on the site."""
        if self._bag is None:
            return np.full(len(users.features), _NO_LIKENESS)
        table = _table(users)
        return self._adjust(self._bag.log_odds(table), table)

    def _adjust(self, odds: Floats, table: Table) -> Floats:
        """Allow for the lookalikes without a verdict, and let a faint likeness fade fast."""
        odds = odds + self._offset
        # Leads that were picked for their features make others with those features no likelier.
        alike = _NO_LIKENESS if self._is_picked else np.minimum(odds, _FADE * odds)
        return np.where(table[:, -1] > _CLEAR_SIGNATURE, odds, alike)


def _table(users: Users) -> Table:
    shared = users.company.reduce(np.maximum, signature(users.company))
    return np.column_stack([users.places.astype("f4"), users.features, shared.astype("f4")])
