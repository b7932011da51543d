"""Every kind of detector is read the right way round, and learns only what it may."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshill import HHOSearchCV, PlantedAttackClassifier, ToMatrix, UDHMMDetector, WardpHMMDetector
from skshill.attacks import RandomAttack
from skshill.detectors.baselines import PCAVarSelectDetector, SSADRCoFClassifier
from skshill.evaluation import Protocol, planted_attack_scorer, population_scorer
from skshill.preprocessing import ProfileFeatures


def on_features(step):
    return make_pipeline(ProfileFeatures(["popularity_mean"]), StandardScaler(), step)


class Long(BaseEstimator):
    """A population detector on plain matrices. The sweep's fakes have 41 ratings."""

    def __init__(self, length=41):
        self.length = length

    def fit(self, X, y=None):
        self.scores_ = -np.abs(np.diff(X.indptr) - self.length)
        self.labels_ = self.scores_ == 0
        return self


class LikePyOD(OutlierMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.labels_, self.decision_scores_ = self.predict(X), self.decision_function(X)
        return self

    def predict(self, X):
        return Long().fit(X).labels_.astype(int)

    def decision_function(self, X):
        return Long().fit(X).scores_


class Untagged(BaseEstimator):
    def fit(self, X, y):
        self.model_ = BernoulliNB().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


@pytest.mark.parametrize(
    ("detector", "fit_on_clean"),
    [
        (on_features(LogisticRegression()), False),
        (TunedThresholdClassifierCV(on_features(LogisticRegression()), cv=2, thresholds=9), False),
        (PlantedAttackClassifier(BernoulliNB(), RandomAttack()), False),
        (Untagged(), False),
        (SSADRCoFClassifier(n_estimators=10), False),
        (HHOSearchCV(BernoulliNB(), {"alpha": [0.1, 1]}, cv=2), False),
        (WardpHMMDetector(), False),
        (UDHMMDetector(), True),
        (PCAVarSelectDetector(0.001), False),
        (make_pipeline(ToMatrix(), Long()), False),
        (LikePyOD(), False),
        (LikePyOD(), True),
        (on_features(IsolationForest(n_estimators=20)), False),
        (on_features(LocalOutlierFactor(60)), False),
        (on_features(LocalOutlierFactor(60, novelty=True)), True),
    ],
)
def test_each_kind_finds_an_easy_attack(small_sweep, clean, detector, fit_on_clean):
    options = {"attacks": [RandomAttack()], "fit_on_clean": ["it"] if fit_on_clean else []}
    row = small_sweep({"it": detector}, clean, on_error="raise", **options).iloc[1]
    # Verdicts or scores read the wrong way round would fall below 0.5.
    assert row["balanced_accuracy"] > 0.55
    assert row["roc_auc"] > 0.8


def test_a_ranking_method_is_told_the_attack_size(small_sweep, clean):
    results = small_sweep([PCAVarSelectDetector(0.5)], clean, attack_sizes=[0.02, 0.2])
    assert results["false_alarms"][0] == 0
    assert results["precision"][1:].tolist() == results["recall"][1:].tolist()


def test_verdicts_other_than_0_and_1_are_an_error(small_sweep, clean):
    class Signed(Long):
        def fit_predict(self, X):
            return np.full(X.shape[0], -1)

    with pytest.warns(FitFailedWarning, match="flagged holds -1"):
        small_sweep([Signed()], clean)


def test_an_outlier_detector_that_answers_0_is_not_read_as_silent(small_sweep, clean):
    class Mixed(OutlierMixin, Long):
        def predict(self, X):
            return self.labels_

    with pytest.raises(ValueError, match="take OutlierMixin out"):
        small_sweep([Mixed()], clean, on_error="raise")


def test_hidden_labels_are_the_same_for_all_and_only_some_see_their_users(small_sweep, clean, spy):
    class Semi(spy):
        takes_unknown_labels = True

    small_sweep([spy(), Semi()], clean, labelled_size=0.2)
    (few, few_labels), (everyone, labels) = spy.fits
    assert np.bincount(labels + 1).tolist() == [148, 30, 8]
    assert few.user_ids.tolist() == everyone.user_ids[labels >= 0].tolist()
    assert few_labels.tolist() == labels[labels >= 0].tolist()


@pytest.mark.parametrize("cv", [None, 3])
def test_a_stock_search_never_validates_on_unknown_labels(small_sweep, clean, cv):
    search = GridSearchCV(SSADRCoFClassifier(n_estimators=5), {"n_windows": [5]}, cv=cv)
    assert small_sweep([search], clean, labelled_size=0.5, on_error="raise")["f1"].notna().any()


@pytest.mark.parametrize("validation_size", [0, 0.2])
def test_a_search_tunes_a_population_detector_in_a_sweep(small_sweep, clean, validation_size):
    options = {"attacks": [RandomAttack()], "protocol": Protocol(validation_size=validation_size)}
    results = small_sweep([GridSearchCV(Long(), {"length": [30, 41, 50]})], clean, **options)
    assert results.loc[1, ["detector", "best_params"]].tolist() == [
        "GridSearchCV(Long)",
        '{"length": 41}',
    ]
    assert results.loc[1, "recall"] == 1


@pytest.mark.parametrize("validation_size", [0, 0.2])
def test_the_candidates_of_a_search_are_told_the_attack_size(small_sweep, clean, validation_size):
    class Ranking(Long):
        def __init__(self, length=41, attack_size=0):
            self.length, self.attack_size = length, attack_size

        def fit(self, X, y=None):
            super().fit(X).labels_ &= self.attack_size > 0
            return self

    search = GridSearchCV(Ranking(), {"length": [30, 41]})
    options = {"attacks": [RandomAttack()], "protocol": Protocol(validation_size=validation_size)}
    assert small_sweep([search], clean, **options).loc[1, "recall"] == 1


@pytest.mark.parametrize("search", [GridSearchCV, HHOSearchCV])
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
@pytest.mark.parametrize("fit_on_clean", [[], ["it"]])
def test_a_search_tunes_an_outlier_detector_the_right_way_round(
    small_sweep, clean, search, scoring, fit_on_clean
):
    shares_of_41 = []

    class Outlier(OutlierMixin, BaseEstimator):
        def __init__(self, sign=1):
            self.sign = sign

        def fit(self, X, y=None):
            shares_of_41.append((np.diff(X.indptr) == 41).mean())
            return self

        def decision_function(self, X):
            return self.sign * (np.abs(np.diff(X.indptr) - 41) - 0.5)

        def predict(self, X):
            return np.sign(self.decision_function(X))

    tuned = search(Outlier(), {"sign": [-1, 1]}, scoring=scoring)
    options = {"attacks": [RandomAttack()], "fit_on_clean": fit_on_clean, "on_error": "raise"}
    assert small_sweep({"it": tuned}, clean, **options).loc[1, "recall"] == 1
    assert (max(shares_of_41) < 0.1) == bool(fit_on_clean)


@pytest.mark.parametrize("search", [GridSearchCV, HHOSearchCV])
def test_the_population_scorer_tunes_with_some_labels_or_with_none(clean, search):
    attack, space = RandomAttack(n_fillers=40, random_state=0), {"length": [30, 41, 50]}
    X, y = attack.inject(clean)
    y[::2], rows = -1, np.arange(len(y))
    tuned = search(Long(), space, scoring=population_scorer(), cv=[(rows, rows)]).fit(X.matrix, y)
    assert tuned.best_params_ == {"length": 41}
    scorer = planted_attack_scorer(attack, population_scorer("roc_auc"))
    assert search(Long(), space, scoring=scorer).fit(clean.matrix).best_params_ == {"length": 41}


def test_the_population_scorer_judges_the_users_it_is_given(clean):
    X, y = RandomAttack(n_fillers=40, random_state=0).inject(clean)
    fitted = Long().fit(X.matrix)
    assert population_scorer("recall")(fitted, X.matrix[::-1], y[::-1]) == 1
    assert fitted.labels_[-1]
    with pytest.raises(ValueError, match="planted_attack_scorer"):
        population_scorer()(fitted, X.matrix)
