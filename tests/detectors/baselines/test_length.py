from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import xlogy

from skshill import Profiles
from skshill.attacks import AverageAttack
from skshill.datasets import make_ratings
from skshill.detectors.baselines import ProfileLengthDetector
from skshill.detectors.baselines._length import _best_ranges


def of_lengths(lengths):
    return sparse.csr_array(np.arange(1000) < np.array(lengths)[:, None], dtype=float)


def experiment(fake_lengths, seed):
    rng = np.random.default_rng(seed)
    lengths = np.append(rng.integers(20, 300, 900), rng.choice(fake_lengths, 100))
    return of_lengths(lengths), np.arange(1000) >= 900


@pytest.mark.parametrize(
    "fake_lengths",
    [range(2, 15), range(320, 900), [50], [5, 40, 120, 250, 700]],
    ids=["shorter", "longer", "fixed", "several"],
)
def test_it_exposes_fakes_that_length_gives_away(fake_lengths):
    control = ProfileLengthDetector().fit(*experiment(fake_lengths, 0))
    assert control.score(*experiment(fake_lengths, 1)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_it_flags_nobody_where_fakes_have_real_lengths(seed):
    clean = make_ratings(random_state=seed)
    control = ProfileLengthDetector().fit(*AverageAttack(random_state=seed).inject(clean[:700]))
    assert control.edges_.size == 0
    assert not control.predict(clean[700:]).any()


def test_the_ranges_are_the_best_of_all():
    def value(counts, begins):
        ranges = np.add.reduceat(counts, np.flatnonzero(begins))
        return xlogy(ranges, ranges / ranges.sum(axis=1, keepdims=True)).sum() - 2 * len(ranges)

    for counts in np.random.default_rng(0).integers([0, 1], 20, (10, 7, 2)).astype(float):
        best = max(value(counts, (1, *rest)) for rest in product([0, 1], repeat=6))
        assert value(counts, _best_ranges(counts, 2.0)) == pytest.approx(best)


def test_ratings_of_new_items_count():
    X, y = experiment(range(320, 900), 0)
    control = ProfileLengthDetector().fit(Profiles(X, item_ids=np.arange(1000)), y)
    later = Profiles(of_lengths([100, 500]), item_ids=np.arange(990, 1990))
    assert control.predict(later).tolist() == [False, True]


def test_it_says_why_it_cannot_do_without_labels():
    X, y = experiment([50], 0)
    with pytest.raises(ValueError, match="put an attack before this step"):
        ProfileLengthDetector().fit_predict(X)
    with pytest.raises(ValueError, match="labelled users"):
        ProfileLengthDetector().fit(X, np.append(-1, y[1:]))
