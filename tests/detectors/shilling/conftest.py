import numpy as np
import pytest

from skshill import Profiles
from skshill.attacks import AverageAttack
from skshill.datasets import make_ratings


@pytest.fixture(scope="session")
def clean():
    return make_ratings(500, 600, 15_000, random_state=0)


@pytest.fixture(scope="session")
def planted(clean):
    """One campaign that CampaignDetector finds."""
    return AverageAttack(n_fakes=40, targets=7, random_state=0).inject(clean)


@pytest.fixture(scope="session")
def rings():
    """Six rings of 50 accounts that praise their own items, too loosely to be proved."""
    rng = np.random.default_rng(0)
    n_genuine, n_rings, size, n_items = 700, 6, 50, 480
    table = np.zeros((n_genuine + n_rings * size, n_items))
    ring = np.append(np.full(n_genuine, -1), np.repeat(np.arange(n_rings), size))
    quality = rng.normal(3.6, 0.6, n_items)
    for user, own in enumerate(ring):
        items = rng.choice(n_items, rng.integers(4, 10), replace=False)
        table[user, items] = np.rint(quality[items] + rng.normal(0.2, 1, len(items))).clip(1, 5)
        if own >= 0:
            table[user, items[2:]] = 0
            paid = own * 40 + rng.choice(40, len(items) - 2, replace=False)
            table[user, paid] = rng.choice([4, 5], len(paid), p=[0.3, 0.7])
    return Profiles(table), (ring >= 0).astype(int), ring


@pytest.fixture(scope="session")
def only():
    """Give labels that are unknown outside some rows."""

    def hide(y, rows):
        verdicts = np.full(len(y), -1)
        verdicts[rows] = y[rows]
        return verdicts

    return hide
