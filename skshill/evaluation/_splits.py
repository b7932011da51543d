"""The splits of published experiments."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state, column_or_1d

_N_TRAIN, _N_VALIDATION = 1000, 200


class Split(NamedTuple):
    """The row numbers of the three parts of an experiment."""

    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]


def paper_split(y: ArrayLike, random_state: Any = None) -> Split:
    """Split users at random as the HHO paper does on the Amazon set.

    Training takes 1,000 users of each class and validation 200 of each. The rest are the test
    set: on the Amazon set, 1,075 genuine users and 308 attackers.

    Parameters
    ----------
    y : array-like of shape (n_users,)
        Two classes, with more than 1,200 users each.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    split : Split
        ``train``, ``validation`` and ``test``, each shuffled. ``cv=[split[:2]]`` makes a search
        on all of ``X`` use the first two, but needs ``refit=False`` to leave the test set unseen.

    Examples
    --------
    >>> train, validation, test = paper_split([0] * 2275 + [1] * 1508, random_state=0)
    >>> len(train), len(validation), len(test)
    (2000, 400, 1383)
    """
    labels = column_or_1d(y)
    classes, counts = np.unique(labels, return_counts=True)
    ends = [_N_TRAIN, _N_TRAIN + _N_VALIDATION]
    if len(classes) != 2 or counts.min() <= ends[-1]:
        raise ValueError(
            f"The paper's split needs two classes of more than {ends[-1]:,} users each, but y has "
            f"{len(classes)}, of sizes {counts[:5].tolist()}. For other data, use "
            "sklearn.model_selection.train_test_split with stratify=y."
        )
    rng = check_random_state(random_state)
    by_class = [np.split(rng.permutation(np.flatnonzero(labels == c)), ends) for c in classes]
    return Split(*(rng.permutation(np.concatenate(part)) for part in zip(*by_class, strict=True)))
