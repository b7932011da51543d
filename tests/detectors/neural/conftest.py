import pytest

from skshill.attacks import RandomAttack
from skshill.datasets import make_ratings


@pytest.fixture(scope="package")
def attacked():
    """Small ratings with an easy attack: 400 genuine users and 160 fakes."""
    X = make_ratings(400, 300, 8000, random_state=0)
    return RandomAttack(n_fakes=160, n_fillers=40, random_state=0).inject(X)
