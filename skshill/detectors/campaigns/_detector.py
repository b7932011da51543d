"""The estimator."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skshill._fitting import forget_fit
from skshill._sklearn import Interval, fit_context
from skshill.detectors._named import named_rows
from skshill.detectors.campaigns._ballots import Ballots, Floats
from skshill.detectors.campaigns._blocks import Block, per_user
from skshill.detectors.campaigns._items import describe_items
from skshill.detectors.campaigns._ranking import ranking_parts
from skshill.detectors.campaigns._reasons import Reasons
from skshill.detectors.campaigns._search import find_campaigns
from skshill.detectors.campaigns._traits import Traits
from skshill.preprocessing import UserFeatures
from skshill.profiles import ProfilesInputMixin, ProfilesLike, as_profiles, check_profiles

# A flag outweighs all the other parts of a score together.
_FLAG, _BELIEF, _MOST_NEAR_MISS = 40, 10, 5
# A profile begins to count as odd this many median deviations out, and counts for at most 2.
_ODD_FROM, _MOST_ODD = 8, 2


class CampaignDetector(ProfilesInputMixin, BaseEstimator):
    """Find campaigns of fake accounts, with no labels and no attack size.

    It looks for items on which accounts of one kind gather: generated or copied profiles, accounts
    opened together, a burst, or accounts with next to no history. A gathering is a campaign only
    if it is all but unanimous, beyond what its members' habits and the item's other raters
    explain. Like ``LocalOutlierFactor`` it judges one whole population, and has no ``predict``.

    Parameters
    ----------
    significance : float in (0, 1), default=0.01
        The most that the chance may be of reporting any campaign at all in genuine ratings. It
        covers the whole data set, whatever its size. Raise it to see weaker campaigns.

    Attributes
    ----------
    campaigns_ : DataFrame
        One row per campaign, strongest first. ``targets`` holds item ids, the main one first, and
        ``mean_with`` and ``mean_without`` their mean ratings with and without the ``n_accounts``
        user ids in ``accounts``. ``intent`` is "push" or "nuke". ``start`` and ``end`` span the
        ratings of the targets, and are NaT without times. An ``evidence`` of 6 means that genuine
        ratings give so strong a finding in at most one data set in 10**6. ``cover`` holds the
        other items that the accounts agree on, such as a bandwagon's best sellers.
    ratings_ : DataFrame
        The ratings that make up each campaign.
    items_ : DataFrame
        Each item's mean with and without those ratings, and its unusual periods.
    labels_ : ndarray of shape (n_users,)
        1 for a campaign's accounts and 0 for the rest.
    campaign_of_ : ndarray of shape (n_users,)
        The row of ``campaigns_``, or -1.
    scores_ : ndarray of shape (n_users,)
        Higher is more suspicious, and every flagged user is above every other.
    evidence_ : DataFrame of shape (n_users, 7)
        The parts that add up to ``scores_``, indexed by user id: ``campaign``, ``near_miss``,
        ``odd_profile``, ``throwaway``, ``sway``, ``company`` and ``polarisation``.
    n_features_in_, item_ids_, scale_
        Of the data seen in ``fit``.

    Examples
    --------
    >>> from skshill.attacks import AverageAttack
    >>> from skshill.datasets import make_ratings
    >>> attack = AverageAttack(n_fakes=30, targets=7, random_state=0)
    >>> X, y = attack.inject(make_ratings(300, 600, random_state=0))
    >>> detector = CampaignDetector().fit(X)
    >>> detector.campaigns_[["targets", "intent", "n_accounts"]]
      targets intent  n_accounts
    0    (7,)   push          30
    """

    _parameter_constraints = {"significance": [Interval(Real, 0, 1, closed="neither")]}

    def __init__(self, *, significance: float = 0.01) -> None:
        self.significance = significance

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ProfilesLike, y: ArrayLike | None = None) -> Self:
        """Search ``X``, of shape (n_users, n_items).

        ``y`` is ignored, and so are the rows that an attack earlier in a pipeline injected.
        """
        forget_fit(self)
        profiles = check_profiles(self, as_profiles(X).without_injected(), reset=True)
        ballots = Ballots(profiles)
        if ballots.n_levels == 1:
            warnings.warn(
                f"Every rating is {ballots.level_values[0]:g}, as with clicks or purchases, so no "
                "campaign will be found even if there is one. Campaigns are proven by how their "
                "accounts rate: pass ratings that differ, if there are any.",
                stacklevel=3,
            )
        traits = Traits(profiles, ballots)
        ledger = find_campaigns(profiles, ballots, traits, self.significance)
        self._edges = ballots.edges

        campaigns = sorted(ledger.campaigns, key=lambda campaign: -campaign.evidence)
        self.campaign_of_ = np.full(len(profiles), -1)
        for row, campaign in enumerate(campaigns):
            self.campaign_of_[campaign.accounts] = row
        self.labels_ = (self.campaign_of_ >= 0).astype(np.int64)
        self._reasons = Reasons(profiles, ballots, traits, campaigns)
        self.campaigns_ = self._reasons.table

        oddity = traits.artificial / _ODD_FROM - 1
        # Their memory is needed for the table.
        del ballots, traits
        matrix, parts = profiles.matrix, self._reasons.places
        places = np.concatenate([np.empty(0, np.intp), *parts])
        times = np.full(len(places), np.nan) if profiles.times is None else profiles.times[places]
        self.ratings_ = pd.DataFrame(
            {
                "campaign": np.arange(len(parts)).repeat([len(part) for part in parts]),
                "user": profiles.user_ids[matrix.indptr.searchsorted(places, "right") - 1],
                "item": profiles.item_ids[matrix.indices[places]],
                "rating": matrix.data[places],
                "time": np.floor(times).astype("datetime64[s]"),
            }
        )
        is_flagged = np.zeros(matrix.nnz, bool)
        is_flagged[places] = True
        self.items_ = describe_items(profiles, is_flagged, self.significance)
        table = UserFeatures(profiles)
        self.evidence_ = pd.DataFrame(
            {
                "campaign": _FLAG * self.labels_ + _BELIEF * ledger.beliefs,
                "near_miss": ledger.near_misses.clip(0, _MOST_NEAR_MISS),
                "odd_profile": oddity.clip(0, _MOST_ODD),
                **ranking_parts(table),
            }
        ).set_axis(pd.Index(profiles.user_ids, name="user"))
        self._population = table.population.without_ratings()
        self.scores_ = self.evidence_.to_numpy().sum(axis=1)
        return self

    def fit_predict(self, X: ProfilesLike, y: ArrayLike | None = None) -> NDArray[np.int64]:
        """Fit, and return 1 for attack or 0 for genuine for each user who was not injected."""
        return self.fit(X).labels_.copy()

    def explain(self, users: Any = None) -> pd.Series:
        """Return reasons that can be checked against the ratings, indexed by user id.

        Parameters
        ----------
        users : user id or list of them, default=None
            Users seen in ``fit``. By default the flagged ones, the most suspicious first.
        """
        check_is_fitted(self)
        ids = self.evidence_.index
        if users is None:
            rows = np.flatnonzero(self.labels_)
            rows = rows[np.argsort(-self.scores_[rows], kind="stable")]
        else:
            rows = named_rows(users, ids, "was not seen in fit")
        texts = [self._reasons.tell(row, self.campaign_of_[row]) for row in rows.tolist()]
        return pd.Series(texts, ids[rows], str, "reason")

    def evidence_of(self, X: ProfilesLike) -> pd.DataFrame:
        """Measure new users against the fitted ones, each as if it were the only addition.

        Returns
        -------
        evidence : DataFrame of shape (n_users, 5)
            The four parts from ``throwaway`` on are as in ``evidence_``. ``target_vote`` is the
            share of flagged users among those who rated a target as the new user does, or 0. It
            accuses nobody: to judge new users, fit again on all.
        """
        profiles = check_profiles(self, X, reset=False, keep_new_items=True)
        shares = np.zeros((profiles.shape[1], len(self._edges) + 1))
        for targets in self._reasons.targets:
            for target in targets:
                item, (low, high) = target.vote
                shares[item, low : high + 1] += target.share_accused

        def target_vote(block: Block) -> Floats:
            levels = np.digitize(block.ratings, self._edges)
            return block.reduce(np.maximum, shares[block.items, levels])

        evidence = ranking_parts(UserFeatures(profiles, self._population))
        evidence = evidence.assign(target_vote=per_user(target_vote, profiles))
        return evidence.set_axis(pd.Index(profiles.user_ids, name="user"))
