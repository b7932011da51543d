"""WardpHMM, with a cut that asks for evidence."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshill._sklearn import Interval, StrOptions
from skshill.cluster import WardP
from skshill.detectors.hmm._base import BaseHMMDetector, Decoded
from skshill.detectors.hmm._campaigns import Ballots, find_campaigns
from skshill.detectors.hmm._model import PSEUDO_COUNT, viterbi
from skshill.detectors.hmm._passes import Floats
from skshill.detectors.hmm._suspicion import rating_levels, user_matching_degree
from skshill.profiles import Scale

# The tree is searched down to this many clusters, built from at most this many cells.
_N_CLUSTERS, _N_CELLS = 256, 1000
# A profile of this length has its matching degree half believed.
_SHORT_PROFILE = 10
# The limits for new users are widened to what about this many fitted users would have set.
_ENOUGH_USERS = 1000


class WardpHMMDetector(BaseHMMDetector):
    """Find attackers without labels, by an HMM of users' item sequences and Ward_p clustering.

    By default, users are clustered by how they match the HMM, and a group is accused only if it
    agrees on the rating of some item far beyond chance. A user who was not fitted on is also
    accused for matching the HMM worse than any genuine user did.

    Parameters
    ----------
    n_states : int, default=5
        The number of hidden states, at most 100.
    p : float, default=2.0
        The exponent of Ward_p, above 1 and at most 10.
    cut : {"evidence", "paper"}, default="evidence"
        "paper" is the published method: of two clusters by USD, the higher is the attack. It
        accuses some users even where there is no attack.
    significance : float in (0, 1), default=0.01
        The nominal chance that the evidence cut finds any campaign in clean data.
    matching_weight : float in [0, 1], default=0.7
        The weight in USD of a poor match with the HMM. The rest goes to the user's items.
    intent : {"auto", "push", "nuke"}, default="auto"
        Whether to suspect ratings above the middle of the scale, or below. With "auto", the
        evidence cut looks for both, and ISD and USD are the paper's, for push.
    max_iter : int, default=200
        The most passes of Baum-Welch.
    tol : float, default=1e-4
        Training stops when a pass gains less log likelihood per rating than this.
    random_state : int, RandomState or None, default=0
        Seeds the HMM's starting point. It is fixed so that two fits accuse the same users.

    Attributes
    ----------
    labels_, scores_ : ndarray of shape (n_users,)
        What `predict` and `decision_function` give for the fitted users.
    targets_ : ndarray of shape (n_targets,)
        With the evidence cut: the ids of the items that gave attackers away, strongest first.
        An item that would add no new attacker is left out.
    threshold_ : float
        With the paper's cut: the USD midway between the two clusters.
    ward_ : WardP
        The clustering: of the users with two ratings or more, or in the paper's cut one or more.
    matching_degrees_, item_entropy_, item_suspicion_, user_suspicion_ : ndarray
        The paper's UMD, IE, ISD and USD, as in `UDHMMDetector`.
    hmm_ : hmmlearn.hmm.CategoricalHMM
        Its symbols are the item columns, plus a last one for any unseen item.
    n_iter_ : int
    converged_ : bool
    n_features_in_, item_ids_, scale_
        Of the fitted data.

    Examples
    --------
    >>> from skshill.attacks import AverageAttack
    >>> from skshill.datasets import make_ratings
    >>> clean = make_ratings(400, 600, random_state=0)
    >>> int(WardpHMMDetector().fit_predict(clean).sum())
    0
    >>> X, y = AverageAttack(n_fakes=30, n_fillers=40, targets=7, random_state=0).inject(clean)
    >>> detector = WardpHMMDetector().fit(X)
    >>> detector.targets_.tolist(), detector.score(X, y) > 0.9
    ([7], True)
    """

    scale_: Scale

    _parameter_constraints = {
        **BaseHMMDetector._parameter_constraints,
        "p": WardP._parameter_constraints["p"],
        "cut": [StrOptions({"evidence", "paper"})],
        "significance": [Interval(Real, 0, 1, closed="neither")],
        "intent": [StrOptions({"auto", "push", "nuke"})],
    }

    def __init__(
        self,
        n_states: int = 5,
        *,
        p: float = 2.0,
        cut: str = "evidence",
        significance: float = 0.01,
        matching_weight: float = 0.7,
        intent: str = "auto",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.n_states = n_states
        self.p = p
        self.cut = cut
        self.significance = significance
        self.matching_weight = matching_weight
        self.intent = intent
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit_cut(self, users: Decoded) -> None:
        if self.cut == "paper":
            self._cut_in_two(users, self.p)
            return
        self._item_counts = np.bincount(users.sequences.symbols, minlength=self.n_features_in_ + 1)
        self._fit_campaigns(users)
        self._fit_limits(users)

    def _decide(self, users: Decoded) -> Floats:
        if self.cut == "paper":
            return super()._decide(users)
        excess = (self._oddity(users) - self._limits) / self._oddity_spread
        scores = np.maximum(excess.max(axis=1), self._campaign_log_odds(users))
        return np.where(users.profiles.lengths > 0, scores, np.minimum(scores, -1))

    def _fit_campaigns(self, users: Decoded) -> None:
        # One rating says nothing of its author beyond the item, so a group of such users is no news.
        lengths = users.profiles.lengths
        grouped = lengths >= min(2, lengths.max())
        coordinates = self._coordinates(users)[grouped]
        self._centre, self._spread = coordinates.mean(axis=0), _spread_of(coordinates)
        points = (coordinates - self._centre) / self._spread
        n_clusters = min(_N_CLUSTERS, len(np.unique(points[:, 0])))
        self.ward_ = WardP(n_clusters, p=self.p, max_cells=_N_CELLS).fit(points)
        self._campaigns = find_campaigns(
            users.profiles[grouped], points, self.ward_, self._suspect_levels(), self.significance
        )
        items = list(dict.fromkeys(campaign.item for campaign in self._campaigns))
        self.targets_ = users.profiles.item_ids[items]

    def _suspect_levels(self) -> list[int]:
        _, n_levels = rating_levels(np.empty(0), self.scale_)
        low, high = list(range(n_levels // 2)), list(range((n_levels + 1) // 2, n_levels))
        return {"auto": low + high, "push": high, "nuke": low}[self.intent]

    def _campaign_log_odds(self, users: Decoded) -> Floats:
        log_odds = np.full(len(users.profiles), -np.inf)
        if self._campaigns:
            points = (self._coordinates(users) - self._centre) / self._spread
            ballots = Ballots(users.profiles, self.scale_)
            for campaign in self._campaigns:
                voters, _ = ballots.raters(campaign.item, campaign.level)
                log_odds[voters] = np.maximum(log_odds[voters], campaign.log_odds(points[voters]))
        return log_odds

    def _fit_limits(self, users: Decoded) -> None:
        """Set how odd a user may be with no known target: odder than any unaccused user here."""
        lengths = users.profiles.lengths
        unaccused = self._campaign_log_odds(users) <= 0
        self._usual_mismatch = np.median(-np.log(users.matching_degrees[lengths > 0]))
        # The HMM flatters those it was fitted on, so they are also judged as if they were new.
        as_new = user_matching_degree(viterbi(self.hmm_, users.sequences, held_out=True), lengths)
        oddity = np.maximum(
            self._oddity(users), self._oddity(users._replace(matching_degrees=as_new), True)
        )
        self._oddity_spread = _spread_of(oddity[lengths > 0])
        margin = max(np.log(_ENOUGH_USERS / np.count_nonzero(lengths)), 0.01)
        self._limits = oddity[unaccused].max(axis=0, initial=0) + margin * self._oddity_spread

    def _coordinates(self, users: Decoded) -> Floats:
        """Return what users are clustered on. None of it depends on the value of a rating."""
        lengths = np.maximum(users.profiles.lengths, 1)
        mismatch = -np.log(users.matching_degrees)
        return np.column_stack([mismatch, self._coherence(users), np.log(lengths)])

    def _oddity(self, users: Decoded, held_out: bool = False) -> Floats:
        """Return two signs of a lone fake: a poor match, and items that do not belong together."""
        lengths = users.profiles.lengths
        mismatch = -np.log(users.matching_degrees) - self._usual_mismatch
        incoherence = -self._coherence(users, held_out) * np.sqrt(lengths)
        return np.column_stack([mismatch * lengths / (lengths + _SHORT_PROFILE), incoherence])

    def _coherence(self, users: Decoded, held_out: bool = False) -> Floats:
        """Return the log of the matching degree over what the items' popularity alone gives."""
        prior = PSEUDO_COUNT * self.n_states
        counts = np.maximum(self._item_counts - held_out, 0) + prior
        log_shares = np.log(counts / (self._item_counts + prior).sum())
        lengths = users.profiles.lengths
        owners = np.repeat(np.arange(len(lengths)), lengths)
        totals = np.bincount(owners, log_shares[users.sequences.symbols], minlength=len(lengths))
        return np.log(users.matching_degrees) - totals / np.maximum(lengths, 1)


def _spread_of(values: Floats) -> NDArray[np.float64]:
    """Return each column's standard deviation, or 1 where there is only rounding noise."""
    spread = values.std(axis=0)
    return np.where(spread > 1e-9, spread, 1.0)
