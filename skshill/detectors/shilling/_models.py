"""Logistic models and trees, fitted in folds that depend on no id and no order."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from skshill._sklearn import threadpool_controller
from skshill.detectors.shilling._sums import Floats, Ints, Mask, Table

_N_FOLDS = 4
# Larger classes are thinned to this many rows, and tables are scored so many rows at a time.
_MOST_ROWS = 30_000
_LARGE_SITE = 100_000
# Keeps the intercept finite where a fold has one class.
_INTERCEPT_PENALTY = 0.01
# The evidence by which a model must beat the next more cautious one.
_HEAD_START = 1.5


class Logistic(NamedTuple):
    """A linear model of the log-odds."""

    coef: Floats
    intercept: float
    #: Laplace's approximation of the log marginal likelihood, up to a constant.
    evidence: float

    @classmethod
    def fit(
        cls, table: NDArray[Any], y: NDArray[Any], weights: Any, penalty: Any, prior: Any = 0.0
    ) -> Self:
        """Fit by Newton's method, with a ridge ``penalty`` that pulls towards ``prior``."""
        design = np.column_stack([table, np.ones(len(table))])
        ones = np.ones(table.shape[1])
        penalties, centre = (
            np.append(penalty * ones, _INTERCEPT_PENALTY),
            np.append(prior * ones, 0),
        )

        def loss(coef: Floats) -> float:
            odds = design @ coef
            misfit = weights * (np.logaddexp(0, odds) - y * odds)
            return misfit.sum() + penalties @ (coef - centre) ** 2 / 2

        coef = np.zeros(len(centre))
        for _ in range(100):
            chance = expit(design @ coef)
            slope = design.T @ (weights * (chance - y)) + penalties * (coef - centre)
            scaled = design * np.sqrt(weights * chance * (1 - chance))[:, None]
            curvature = scaled.T @ scaled + np.diag(penalties)
            step = np.linalg.solve(curvature, slope)
            before = loss(coef)
            while loss(coef - step) > before + 1e-6:
                step /= 2
            coef -= step
            if slope @ step < 1e-8:
                break
        freedom = np.linalg.slogdet(curvature)[1] - np.log(penalties).sum()
        return cls(coef[:-1], coef[-1], -loss(coef) - freedom / 2)

    def decision_function(self, table: NDArray[Any]) -> Floats:
        """Return the log-odds."""
        # Unlike @, this makes no float64 copy of the table.
        return np.einsum("ij,j->i", table, self.coef) + self.intercept


def fit_trees(table: NDArray[Any], y: Mask, _weights: Floats) -> Any:
    """Fit boosted trees. Class weights would only shift them, and slow the binning tenfold."""
    trees = HistGradientBoostingClassifier(
        max_iter=80,
        max_leaf_nodes=16,
        min_samples_leaf=max(10, min(40, len(y) // 100)),
        l2_regularization=1,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    # Threads gain little on so few rows, and when the cores are busy they wait on each other.
    with threadpool_controller().limit(limits=1, user_api="openmp"):
        return trees.fit(table, y)


def fit_items(votes: Any, y: Mask, weights: Floats) -> Any:
    """Fit a weight for each column of a sparse matrix whose rows have a norm of 1."""
    return LogisticRegression(C=20, solver="liblinear", random_state=0).fit(votes, y, weights)


def hash_rows(table: Table) -> NDArray[np.uint64]:
    """Return a random-looking number for each row."""
    factors = pd.util.hash_array(np.arange(1, table.shape[1] + 1))
    return pd.util.hash_array(np.einsum("ij,j->i", table.view(np.uint32), factors))


def thin(rows: Ints, keys: NDArray[Any], most: int = _MOST_ROWS) -> Ints:
    """Return at most ``most`` of ``rows``, evenly spaced in the order of ``keys[rows]``."""
    return rows[np.argsort(keys[rows])][:: len(rows) // (most + 1) + 1]


class Folds:
    """Training rows in a fixed order, dealt into folds. Equal rows share a fold.

    Parameters
    ----------
    table : ndarray of shape (n_rows, n_columns)
        It must not depend on the order of users or items, down to the last bit.
    targets : ndarray of shape (n_rows,)
        1, 0, or -1 for a row that is not trained on.
    """

    def __init__(self, table: Table, targets: Ints) -> None:
        used, hashes = np.flatnonzero(targets >= 0), hash_rows(table)
        _, groups = np.unique(hashes[used], return_inverse=True)
        shares = np.bincount(groups, targets[used]) / np.bincount(groups)
        places = np.argsort(np.argsort(shares, kind="stable"))
        self.of_row = np.full(len(table), -1)
        self.of_row[used] = places[groups] % _N_FOLDS

        self.rows = np.concatenate([thin(np.flatnonzero(targets == n), hashes) for n in (0, 1)])
        kept = targets[self.rows]
        self.y = kept == 1
        self.weights = np.bincount(targets[used])[kept] / np.bincount(kept)[kept]


def likeliest(table: Table, folds: Folds, penalties: list[Any], prior: Any) -> partial[Logistic]:
    """Return `Logistic.fit` with that of the rising ``penalties`` which has the most evidence."""
    fits = [partial(Logistic.fit, penalty=penalty, prior=prior) for penalty in penalties]
    evidence = [fit(table[folds.rows], folds.y, folds.weights).evidence for fit in fits]
    return fits[np.argmax(evidence + _HEAD_START * np.arange(len(fits)))]


class Bag:
    """One model for each fold, fitted on the other folds' rows of a dense or sparse table."""

    def __init__(self, fit: Callable[..., Any], table: Any, folds: Folds) -> None:
        # Trees are slow to score, so on a large site one model speaks for all.
        self._n_asked = 1 if fit is fit_trees and table.shape[0] > _LARGE_SITE else _N_FOLDS
        trained = [folds.of_row[folds.rows] != fold for fold in range(_N_FOLDS)]
        self._models = [
            fit(table[folds.rows[kept]], folds.y[kept], folds.weights[kept]) for kept in trained
        ]

    def log_odds(self, table: Any, folds: Folds | None = None) -> Floats:
        """Return the models' mean, or for a training row that of the model that never saw it."""
        of_row = np.full(table.shape[0], -1) if folds is None else folds.of_row
        odds = np.zeros(len(of_row))
        for start in range(0, len(odds), _MOST_ROWS):
            block = slice(start, start + _MOST_ROWS)
            if (unused := of_row[block] < 0).any():
                rows = table[block][unused]
                asked = [model.decision_function(rows) for model in self._models[: self._n_asked]]
                odds[block][unused] = np.mean(asked, axis=0)
            for fold, model in enumerate(self._models):
                if (held_out := of_row[block] == fold).any():
                    odds[block][held_out] = model.decision_function(table[block][held_out])
        return odds
