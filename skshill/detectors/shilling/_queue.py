"""CampaignDetector's findings as log-odds, and what verdicts say about its campaigns."""

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from skshill.detectors.campaigns import CampaignDetector
from skshill.detectors.shilling._models import Folds, Logistic
from skshill.detectors.shilling._sums import Floats, Ints, Table, exact

# The parts of the detector's evidence that it also gives for new users.
_SIGNS = ["throwaway", "sway", "company", "polarisation"]
# The chance that a campaign's account is an attacker, and how many verdicts that counts for.
_TRUST, _TRUST_WEIGHT = 0.98, 5
# Without a campaign or a verdict, the median user has 5% and nobody reaches 50%.
_MEDIAN_ODDS, _SLOPE = -3, 0.5
_TIE_BREAK = 0.1


class Queue:
    """The order in which CampaignDetector would have the users reviewed.

    Attributes
    ----------
    places : ndarray of shape (n_users,)
        Normal scores of the detector's ``scores_``.
    accused : ndarray of shape (n_users,)
        The log-odds that belonging to a campaign gives, and minus infinity outside any.
    """

    def __init__(self, detector: CampaignDetector, features: Table, verdicts: Ints) -> None:
        self._scores = np.sort(exact(detector.scores_))
        self._signs = np.sort(_signs(detector.evidence_))
        self.places = ndtri(_ranks(exact(detector.scores_), self._scores))

        flagged = detector.campaign_of_ >= 0
        campaigns = detector.campaign_of_[flagged]
        n_attack, n_genuine = (np.bincount(campaigns, verdicts[flagged] == v) for v in (1, 0))
        trust = (n_attack + _TRUST * _TRUST_WEIGHT) / (n_attack + n_genuine + _TRUST_WEIGHT)
        trust = np.minimum(trust, _TRUST)[campaigns]
        self.accused = np.full(len(flagged), -np.inf)
        self.accused[flagged] = logit(trust) + _TIE_BREAK * self.places[flagged]

        self._likeness = None
        if (members := self.accused > 0).any():
            folds = Folds(features, members.astype(np.intp))
            self._likeness = Logistic.fit(features[folds.rows], folds.y, folds.weights, 1)

    def by_signs(self, evidence: pd.DataFrame) -> Floats:
        """Return ranks by the part of the evidence that new users have too, in standard units."""
        return (_ranks(_signs(evidence), self._signs) - 0.5) * np.sqrt(12)

    def place_new(self, evidence: pd.DataFrame) -> Floats:
        """Return `places` for new users."""
        return ndtri(_ranks(_signs(evidence), self._scores))

    def accuse_new(self, evidence: pd.DataFrame, features: Table) -> Floats:
        """Return `accused` for new users, who must cast a campaign's vote and look like it."""
        if self._likeness is None:
            return np.full(len(features), -np.inf)
        odds = -np.logaddexp(-self._likeness.decision_function(features), -logit(_TRUST))
        return np.where(evidence["target_vote"] > 0, odds, -np.inf)


def prior_odds(places: Floats) -> Floats:
    """Return the log-odds that a place in the queue stands for where nothing else is known."""
    return _MEDIAN_ODDS + _SLOPE * places


def _signs(evidence: pd.DataFrame) -> Floats:
    return exact(evidence[_SIGNS].to_numpy().sum(axis=1))


def _ranks(values: Floats, ordered: Floats) -> Floats:
    """Return mid-ranks, strictly between 0 and 1."""
    # Sorted values are found many times faster.
    distinct, places = np.unique(values, return_inverse=True)
    ranks = np.searchsorted(ordered, distinct) + np.searchsorted(ordered, distinct, "right")
    return (ranks[places] + 1) / (2 * len(ordered) + 2)
