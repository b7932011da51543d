import numpy as np
import pytest

from skshill.profiles import Profiles, check_partial_labels

X = Profiles(np.ones((4, 2)))
PLANTED = Profiles(np.ones((4, 2)), injected=[False, False, True, False])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([1, -1, 0, 0], [1, 0, 0]),
        ([1.0, -1.0, 0.0, 0.0], [1, 0, 0]),
        (["bad", -1, "ok", "ok"], ["bad", "ok", "ok"]),
        (np.array(["bad", -1, "ok", "ok"], object), ["bad", "ok", "ok"]),
    ],
)
def test_unknown_rows_are_set_apart(y, expected):
    labels, known = check_partial_labels(X, y)
    assert labels.tolist() == expected
    assert known.tolist() == [True, False, True, True]


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_labels_that_cannot_hold_minus_one_are_all_known(dtype):
    labels, known = check_partial_labels(X, np.array([1, 0, 0, 1], dtype))
    assert labels.dtype == dtype
    assert known.all()


@pytest.mark.parametrize("y", [[0, -1, 0], [0, -1, -1, 0]])
def test_injected_rows_are_known_attacks(y):
    labels, known = check_partial_labels(PLANTED, y)
    assert labels.tolist() == [0, 1, 0]
    assert known.tolist() == [True, False, True, True]


def test_without_y_the_real_users_are_genuine():
    labels, known = check_partial_labels(PLANTED, None)
    assert labels.tolist() == [0, 0, 1, 0]
    assert known.all()


@pytest.mark.parametrize(
    ("data", "y", "message"),
    [
        (X, [-1, 1, 1, -1], "If -1 is a class here"),
        (X, [-1, -1, -1, -1], "Every label"),
        (PLANTED, [-1, -1, -1], "Every label"),
        (PLANTED, [-1, 1, 1], "only one class"),
        (X, [-1, 0, 1, 2], "Only binary"),
        (X, [-1, 0, 1], "4 users, but y has 3"),
    ],
)
def test_labels_that_teach_nothing_are_refused(data, y, message):
    with pytest.raises(ValueError, match=message):
        check_partial_labels(data, y)


@pytest.mark.parametrize("y", [[0, 1, np.nan, 1], ["ok", "bad", None, "bad"]])
def test_a_missing_label_is_named_with_the_way_out(y):
    with pytest.raises(ValueError, match=r"NaN or None, for 1 of .* label them -1"):
        check_partial_labels(X, y, None)
