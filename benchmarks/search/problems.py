"""What the searches are compared on. Each problem is a space and a score to maximise.

The guided strategy's constants were chosen on TUNING. The docs report on REPORTED and NEURAL.
"""

import os
import zlib
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

from skshill import CNNSADClassifier, DLDRAClassifier
from skshill.datasets import fetch_amazon_spam
from skshill.evaluation import paper_split
from skshill.model_selection import Real

ACTIVATIONS = ["linear", "sigmoid", "tanh", "elu", "relu", "selu"]


class Problem(NamedTuple):
    space: dict
    score: object  # (params, seed) -> float
    is_synthetic: bool = False


def log(low, high):
    return Real(low, high, log=True)


def noise(params, seed):
    """Standard normal, and always the same for one candidate, like a seeded fit's luck."""
    return np.random.default_rng([seed, zlib.crc32(repr(sorted(params.items())).encode())]).normal()


def shifted(loss, n_axes, noise_size=0.0, low=0.0, mirrored=False):
    """A loss whose optimum is somewhere else in a unit box for each seed. The box starts at low."""

    def score(params, seed):
        x = np.array([params[f"x{axis}"] for axis in range(n_axes)]) - low
        optimum = np.random.default_rng(seed).uniform(0.1, 0.9, n_axes)
        return -loss((1 - x if mirrored else x) - optimum) + noise_size * noise(params, seed)

    return Problem({f"x{axis}": Real(low, low + 1) for axis in range(n_axes)}, score, True)


def ellipsoid(x):
    return np.sum(np.cumsum(x) ** 2)


def ackley(x):
    x = 12 * x
    ripple = np.exp(np.mean(np.cos(2 * np.pi * x)))
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - ripple


def rosenbrock(x):
    x = 4 * x + 1
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def steep_valley(x):
    return np.sum(np.diff(x) ** 2) + np.expm1(2 * np.abs(x[::2].sum() - x[1])) ** 2


def few_matter(x):
    return np.sum(np.abs(x) * 0.4 ** np.arange(len(x)))


def levy(x):
    w = 1 + 5 * x
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + last


def griewank(x):
    x = 100 * x
    return 1 + np.sum(x**2) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def zakharov(x):
    x = 3 * x
    tilt = np.sum(np.arange(1, len(x) + 1) * x) / 2
    return np.sum(x**2) + tilt**2 + tilt**4


def like_a_network(loss, noise_size):
    """A loss over the paper's space, in which each activation has its own optimum and height."""
    space = {
        "size": range(20, 101),
        "activation": ACTIVATIONS,
        "batch_size": range(8, 129),
        "epochs": range(3, 31),
    }

    def score(params, seed):
        rng = np.random.default_rng(seed)
        optima = rng.uniform(0.15, 0.85, 3) + rng.normal(0, 0.08, (6, 3))
        heights = rng.permutation(6) / 50
        which = ACTIVATIONS.index(params["activation"])
        names = "size", "batch_size", "epochs"
        x = np.array([space[name].index(params[name]) / (len(space[name]) - 1) for name in names])
        return -heights[which] - loss(x - optima[which]) + noise_size * noise(params, seed)

    return Problem(space, score, True)


def fitted(estimator, space, load, scoring, n_folds=3):
    """The mean cross-validated score of an estimator."""

    def score(params, seed):
        X, y = load()
        scores = []
        for train, test in KFold(n_folds, shuffle=True, random_state=0).split(X):
            model = clone(estimator).set_params(**params).fit(X[train], y[train])
            scores.append(get_scorer(scoring)(model, X[test], y[test]))
        return float(np.mean(scores))

    return Problem(space, score)


@cache
def bundled(name, n_rows=None):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X[:n_rows]), scale(y) if name == "diabetes" else y[:n_rows]


@cache
def amazon():
    """Return the paper's training and validation users together, and the split between them."""
    X, y = fetch_amazon_spam(source=Path(os.environ["SKSHILL_DATA"], "amazon-spam"))
    train, validation, _ = paper_split(y, random_state=0)
    rows = np.concatenate([train, validation])
    return X[rows], y[rows], [(np.arange(len(train)), np.arange(len(train), len(rows)))]


def network(kind):
    """F1 on the paper's validation users."""

    def score(params, seed):
        X, y, [(train, validation)] = amazon()
        model = kind(**params, random_state=0).fit(X[train], y[train])
        return float(model.score(X[validation], y[validation]))

    return Problem(kind.search_space(), score)


diabetes, cancer = partial(bundled, "diabetes"), partial(bundled, "breast_cancer")
digits = partial(bundled, "digits", 600)

TUNING = {
    "ellipsoid": shifted(ellipsoid, 4),
    "ackley": shifted(ackley, 5),
    "rosenbrock": shifted(rosenbrock, 4),
    "steep-valley": shifted(steep_valley, 5),
    "few-matter": shifted(few_matter, 8, 0.01),
    "noisy-bowl": like_a_network(lambda x: np.sum(x**2) / 2, 0.01),
    "svr": fitted(
        SVR(max_iter=2000),
        {"C": log(0.01, 100), "gamma": log(1e-4, 10), "epsilon": log(0.01, 2)},
        diabetes,
        "r2",
        2,
    ),
    "tree": fitted(
        DecisionTreeRegressor(random_state=0),
        {
            "max_depth": range(1, 13),
            "min_samples_leaf": range(1, 61),
            "max_features": Real(0.1, 1),
            "splitter": ["best", "random"],
            "ccp_alpha": log(1e-5, 0.1),
        },
        diabetes,
        "r2",
        2,
    ),
    "neighbours": fitted(
        Pipeline([("pca", PCA()), ("knn", KNeighborsRegressor())]),
        {
            "pca__n_components": range(1, 11),
            "pca__whiten": [False, True],
            "knn__n_neighbors": range(1, 101),
            "knn__weights": ["uniform", "distance"],
            "knn__p": [1, 2],
        },
        diabetes,
        "r2",
        2,
    ),
    "mlp": fitted(
        MLPClassifier(max_iter=5, random_state=0),
        {
            "hidden_layer_sizes": range(4, 65),
            "activation": ["identity", "logistic", "tanh", "relu"],
            "learning_rate_init": log(1e-4, 1),
            "alpha": log(1e-5, 10),
            "batch_size": range(40, 201),
        },
        digits,
        "accuracy",
        2,
    ),
}

REPORTED = {
    "levy": shifted(levy, 5),
    "zakharov": shifted(zakharov, 6),
    "noisy-griewank": shifted(griewank, 4, 0.05),
    "noisy-mixed": like_a_network(lambda x: np.max(np.abs(x)) / 3, 0.005),
    "svc": fitted(
        SVC(),
        {
            "C": log(0.01, 1000),
            "gamma": log(1e-5, 1),
            "kernel": ["rbf", "poly", "sigmoid"],
            "coef0": Real(-1, 2),
        },
        digits,
        "f1_macro",
        2,
    ),
    "boosted-trees": fitted(
        HistGradientBoostingClassifier(max_iter=15, max_bins=32, random_state=0),
        {
            "learning_rate": log(0.01, 1),
            "max_leaf_nodes": range(2, 17),
            "min_samples_leaf": range(2, 81),
            "l2_regularization": log(1e-3, 100),
            "max_features": Real(0.1, 1),
        },
        cancer,
        "neg_log_loss",
        2,
    ),
    "pipeline": fitted(
        Pipeline(
            [
                ("select", SelectKBest()),
                ("scale", StandardScaler()),
                ("kernel", Nystroem(random_state=0)),
                ("ridge", RidgeClassifier()),
            ]
        ),
        {
            "select__k": range(2, 31),
            "kernel__kernel": ["rbf", "laplacian"],
            "kernel__gamma": log(1e-4, 10),
            "kernel__n_components": range(5, 81),
            "ridge__alpha": log(1e-4, 100),
        },
        cancer,
        "roc_auc",
        2,
    ),
}

MOVED = {
    "levy-far": shifted(levy, 5, low=100),
    "levy-centred": shifted(levy, 5, low=-0.5),
    "levy-mirrored": shifted(levy, 5, mirrored=True),
}

NEURAL = {"cnn-sad": network(CNNSADClassifier), "dl-dra": network(DLDRAClassifier)}


ALL = {**TUNING, **REPORTED, **MOVED, **NEURAL}
