"""What all supervised detectors share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils import Tags

from skshill.profiles import ProfilesInputMixin, ProfilesLike, as_profiles, attack_label


class BaseShillingClassifier(ProfilesInputMixin, ClassifierMixin, BaseEstimator):
    """A binary classifier of users, scored by the F1 of the attack class."""

    pos_label: Any
    classes_: NDArray[Any]

    def fit_predict(
        self, X: ProfilesLike, y: ArrayLike | None = None, **fit_params: Any
    ) -> NDArray[Any]:
        """Fit, and return the predicted label of each user who was not injected."""
        profiles = as_profiles(X)
        return self.fit(profiles, y, **fit_params).predict(profiles[~profiles.injected])

    def score(self, X: ProfilesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the F1 of the attack class, or NaN with neither attackers nor accusations."""
        predicted = self.predict(X)
        attack = attack_label(self.classes_, self._pos_label())
        if strangers := set(np.unique(np.asarray(y)).tolist()) - set(self.classes_.tolist()):
            raise ValueError(
                f"y holds {sorted(strangers)}, but the classes are {self.classes_.tolist()}. If -1 "
                "means unknown, score the labelled users: X[y >= 0], y[y >= 0]."
            )
        return f1_score(
            y, predicted, pos_label=attack, sample_weight=sample_weight, zero_division=float("nan")
        )

    def _pos_label(self) -> Any:
        return self.pos_label

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
