from functools import partial

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from skshill.datasets import make_ratings
from skshill.evaluation import sweep
from skshill.profiles import ProfilesInputMixin


@pytest.fixture(scope="module")
def clean():
    return make_ratings(300, 400, random_state=0)


@pytest.fixture
def small_sweep():
    return partial(sweep, attack_sizes=[0.1], filler_sizes=[0.1], seeds=1, verbose=0)


@pytest.fixture
def spy():
    """Give a classifier's class that logs what it is shown, and flags long profiles."""

    class Spy(ProfilesInputMixin, ClassifierMixin, BaseEstimator):
        fits, tests = [], []

        def __init__(self, shortest=0):
            self.shortest = shortest

        def fit(self, X, y):
            self.classes_ = np.array([0, 1])
            self.fits.append((X, y))
            return self

        def predict(self, X):
            self.tests.append(X)
            return (X.lengths >= self.shortest).astype(int)

    return Spy
