"""Public ratings data, and a generator of realistic ratings."""

from skshill.datasets._amazon import fetch_amazon_spam
from skshill.datasets._generate import make_ratings
from skshill.datasets._movielens import fetch_movielens

__all__ = ["fetch_amazon_spam", "fetch_movielens", "make_ratings"]
