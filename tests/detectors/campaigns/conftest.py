import pytest

from skshill.attacks import AverageAttack, BandwagonAttack, CloneAttack, MixedAttack
from skshill.datasets import make_ratings
from skshill.detectors.campaigns import CampaignDetector


@pytest.fixture(scope="session")
def clean():
    return make_ratings(600, 800, 36_000, random_state=0)


@pytest.fixture(scope="session")
def three(clean):
    """Three campaigns at once: the ratings, the fitted attacks and the fitted detector."""
    attack = MixedAttack(
        [
            AverageAttack(n_fakes=40, n_targets=3),
            BandwagonAttack(n_fakes=30, n_fillers=40, intent="nuke", timing="spread"),
            CloneAttack(n_fakes=25, timing="spread"),
        ],
        random_state=1,
    )
    X, _ = attack.inject(clean)
    return X, attack.attacks_, CampaignDetector().fit(X)
