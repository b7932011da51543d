"""Compare the scores that four searches reach with the same number of candidates.

    python benchmarks/search/scores.py [reported | tuning | moved | neural | PROBLEM ...]

Every search maximises the same function. The neural problems need SKSHILL_DATA.
"""

import argparse
import warnings

import numpy as np
import optuna
import pandas as pd
import problems
from joblib import Memory
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.model_selection import RandomizedSearchCV

from skshill.model_selection import HHOSearchCV, Real

GROUPS = {
    "reported": problems.REPORTED,
    "tuning": problems.TUNING,
    "moved": ["levy", *problems.MOVED],
    "neural": problems.NEURAL,
}
ONE_SPLIT = {"cv": [([0], [1])], "refit": False}


class Objective(BaseEstimator):
    """Shows a function of any parameters to a search as an estimator."""

    def __init__(self, function):
        self.function = function

    def set_params(self, **params):
        self.params_ = params
        return self

    def fit(self, X):
        return self

    def score(self, X):
        return self.function(self.params_)


def scores_of(search):
    return search.fit(np.zeros((2, 1))).cv_results_["mean_test_score"]


def run_hho(strategy, space, function, budget, seed):
    options = {"strategy": strategy, "max_candidates": budget, "random_state": seed}
    return scores_of(HHOSearchCV(Objective(function), space, **options, **ONE_SPLIT))


def run_random(space, function, budget, seed):
    def distribution(values):
        if not isinstance(values, Real):
            return values
        if values.log:
            return stats.loguniform(values.low, values.high)
        return stats.uniform(values.low, values.high - values.low)

    space = {name: distribution(values) for name, values in space.items()}
    options = {"n_iter": budget, "random_state": seed}
    return scores_of(RandomizedSearchCV(Objective(function), space, **options, **ONE_SPLIT))


def run_tpe(space, function, budget, seed):
    def suggest(trial, name, values):
        if isinstance(values, Real):
            return trial.suggest_float(name, values.low, values.high, log=values.log)
        if isinstance(values, range):
            return trial.suggest_int(name, values[0], values[-1])
        return trial.suggest_categorical(name, values)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda t: function({k: suggest(t, k, v) for k, v in space.items()}), budget)
    return np.array([trial.value for trial in study.trials], float)


def run(method, name, budget, seed):
    """Return the score of each candidate in turn."""
    problem = problems.ALL[name]
    arguments = problem.space, lambda params: problem.score(params, seed), budget, seed
    if method in ("guided", "paper"):
        return run_hho(method, *arguments)
    return {"random": run_random, "tpe": run_tpe}[method](*arguments)


def compare(name, seeds, memory):
    """Return the median, over seeds, of each search's best score."""
    ours = None if name in problems.NEURAL else 50
    budgets = {"guided": ours, "tpe": 100, "random": 50, "paper": 50}
    runs = {
        method: [memory.cache(run)(method, name, budget, seed) for seed in seeds]
        for method, budget in budgets.items()
    }

    def best(method, count):
        return np.median([np.nanmax(scores[:count]) for scores in runs[method]])

    goal = best("tpe", 100)
    row = {
        **{f"{method} 50": best(method, 50) for method in budgets},
        "tpe 100": goal,
        "guided reaches it at": next((n for n in range(1, 51) if best("guided", n) >= goal), "-"),
    }
    if name in problems.NEURAL:
        row["guided to its stop"] = best("guided", None)
        row["after"] = str([len(scores) for scores in runs["guided"]])
        row["best of any run"] = max(np.nanmax(each) for many in runs.values() for each in many)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["reported"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cache", help="a folder that keeps finished runs")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore")

    memory = Memory(args.cache, verbose=0)
    names = [name for given in args.names for name in GROUPS.get(given, [given])]
    table = {name: compare(name, range(args.seeds), memory) for name in names}
    print(pd.DataFrame(table).T.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
