"""scikit-learn's common checks, on every public estimator."""

import importlib
import inspect
import pkgutil

from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import skshill
from skshill.attacks import AverageAttack, BaseAttack, MixedAttack, RandomAttack
from skshill.detectors.neural._base import BaseNeuralClassifier

# What an estimator needs to be built, or to be quick on the checks' tiny data.
ARGUMENTS = {
    "CNNLSTMClassifier": {"n_segments": 2, "epochs": 5, "learning_rate": 0.05},
    "CNNSADClassifier": {"short_side": 4, "epochs": 20, "learning_rate": 0.05},
    "DLDRAClassifier": {"size": 10, "epochs": 10, "dropout": 0, "learning_rate": 0.01},
    "HHOSearchCV": {
        "estimator": LogisticRegression(max_iter=1000),
        "param_space": {"C": [0.1, 1.0]},
        "cv": 2,
        "error_score": "raise",
    },
    "MixedAttack": {"attacks": [RandomAttack(), AverageAttack()]},
    "PCAVarSelectDetector": {"attack_size": 0.1},
    "PlantedAttackClassifier": {
        "estimator": LogisticRegression(),
        "attack": AverageAttack(random_state=0),
        "pos_label": 1,
    },
    "SSADRCoFClassifier": {"n_estimators": 6},
}

ADDS_ROWS = "fit_transform appends fakes, and transform does not"
SHUFFLED_BATCHES = "a repeated row and a weighted one fall into different batches"
RANDOM_FAKES = "repeating a user changes which fakes are drawn"
BOOTSTRAP = "repeating a user changes the bootstrap samples"
MINUS_ONE = "it uses -1 as a class, which here means unknown"
CANNOT_APPLY = {
    (BaseAttack, MixedAttack): {
        "check_transformer_general": ADDS_ROWS,
        "check_transformer_data_not_an_array": ADDS_ROWS,
        "check_pipeline_consistency": "it needs Profiles to become a dense array",
    },
    BaseNeuralClassifier: {
        "check_sample_weight_equivalence_on_dense_data": SHUFFLED_BATCHES,
        "check_sample_weight_equivalence_on_sparse_data": SHUFFLED_BATCHES,
    },
    skshill.PlantedAttackClassifier: {
        "check_classifiers_classes": "no one pos_label is in all of its sets of labels",
        "check_sample_weight_equivalence_on_dense_data": RANDOM_FAKES,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_FAKES,
    },
    skshill.ShillingClassifier: {"check_classifiers_classes": MINUS_ONE},
    skshill.SSADRCoFClassifier: {
        "check_classifiers_classes": MINUS_ONE,
        "check_sample_weight_equivalence_on_dense_data": BOOTSTRAP,
        "check_sample_weight_equivalence_on_sparse_data": BOOTSTRAP,
    },
}


def public_estimators():
    packages = [
        importlib.import_module(f"skshill.{found.name}")
        for found in pkgutil.iter_modules(skshill.__path__)
        if found.ispkg
    ]
    exported = [getattr(package, name) for package in packages for name in package.__all__]
    return [
        kind(**ARGUMENTS.get(kind.__name__, {}))
        for kind in exported
        if inspect.isclass(kind) and issubclass(kind, BaseEstimator)
    ]


def expected_failures(estimator):
    return {
        check: reason
        for kind, reasons in CANNOT_APPLY.items()
        if isinstance(estimator, kind)
        for check, reason in reasons.items()
    }


@parametrize_with_checks(
    public_estimators(), expected_failed_checks=expected_failures, xfail_strict=True
)
def test_common_check(estimator, check):
    check(estimator)
