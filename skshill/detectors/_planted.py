"""Training any classifier on planted fakes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skshill._sklearn import HasMethods, check_sample_weight, fit_context
from skshill.detectors._base import BaseShillingClassifier
from skshill.preprocessing import ToMatrix, takes_profiles
from skshill.profiles import Profiles, ProfilesLike, as_profiles, check_labels, check_profiles


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class PlantedAttackClassifier(MetaEstimatorMixin, BaseShillingClassifier):
    """Train any classifier or pipeline on the real users plus fakes that an attack plants.

    Without ``y`` the real users are taught as genuine, so the data must be known to be clean.

    Parameters
    ----------
    estimator : classifier
        It gets `Profiles` if it is skshill's or holds a step that is, and else a CSR matrix.
    attack : attack
        Such as ``AverageAttack()``, or a ``MixedAttack`` of several.
    pos_label : label, default=None
        The attack class. It is needed unless labels are 0/1 or boolean.

    Attributes
    ----------
    estimator_, attack_ : the fitted copies
    classes_ : ndarray of shape (2,)
    n_features_in_, item_ids_, scale_
        Of the training data.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from skshill.attacks import RandomAttack
    >>> from skshill.datasets import make_ratings
    >>> clean = make_ratings(random_state=0)
    >>> attack = RandomAttack(attack_size=1.0, filler_size=0.05, random_state=0)
    >>> detector = PlantedAttackClassifier(BernoulliNB(), attack).fit(clean[:700])
    >>> X, y = RandomAttack(filler_size=0.05, random_state=1).inject(clean[700:])
    >>> detector.score(X, y) > 0.9
    True
    """

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"])],
        "attack": [HasMethods(["fit_transform"])],
        "pos_label": "no_validation",
    }

    def __init__(self, estimator: Any, attack: Any, *, pos_label: Any = None) -> None:
        self.estimator = estimator
        self.attack = attack
        self.pos_label = pos_label

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: ProfilesLike, y: ArrayLike | None = None, **fit_params: Any) -> Self:
        """Plant the fakes, and fit the estimator to them and to ``X``.

        Parameters
        ----------
        X : Profiles, sparse matrix, array or wide DataFrame of shape (n_users, n_items)
        y : array-like of shape (n_users,), default=None
            By default every user is genuine.
        **fit_params
            For the estimator's ``fit``. In any ``sample_weight``, a fake has the mean weight.
        """
        X = check_profiles(self, X, reset=True)
        self.attack_ = clone(self.attack)
        planted = self.attack_.fit_transform(X)
        if not (isinstance(planted, Profiles) and planted.injected.any()):
            raise TypeError(f"attack must be one of skshill.attacks; got {self.attack!r}.")
        labels = check_labels(planted, y, self.pos_label)
        for name, weights in fit_params.items():
            if name.endswith("sample_weight") and weights is not None:
                given = check_sample_weight(weights, np.empty(len(X)))
                fit_params[name] = np.append(given, np.full(len(planted) - len(X), given.mean()))

        planted.injected[:] = False
        self._to_matrix = None if takes_profiles(self.estimator) else ToMatrix().fit(planted)
        self.estimator_ = clone(self.estimator).fit(self._convert(planted), labels, **fit_params)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: ProfilesLike) -> NDArray[Any]:
        """Return the label of each user."""
        return self._call("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: ProfilesLike) -> NDArray[np.float64]:
        """Return each user's probability of each of ``classes_``, at the training set's mix."""
        return self._call("predict_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: ProfilesLike) -> NDArray[np.float64]:
        """Return a score for each user, which is higher for ``classes_[1]``."""
        return self._call("decision_function", X)

    def _call(self, method: str, X: ProfilesLike) -> NDArray[Any]:
        check_is_fitted(self, "estimator_")
        return getattr(self.estimator_, method)(self._convert(X))

    def _convert(self, X: ProfilesLike) -> Any:
        profiles = as_profiles(X)
        return profiles if self._to_matrix is None else self._to_matrix.transform(profiles)
