import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

from skshill import Profiles
from skshill.profiles import as_profiles, check_labels, check_profiles


class Fitted(BaseEstimator):
    def fit(self, X):
        check_profiles(self, X, reset=True)
        return self


@pytest.fixture
def fitted():
    return Fitted().fit(Profiles([[1, 2, 3]], item_ids=["a", "b", "c"]))


def test_later_data_is_lined_up_by_item_id(fitted):
    later = Profiles([[5, 4, 3]], item_ids=["c", "new", "a"], times=[50, 40, 30])
    known = check_profiles(fitted, later, reset=False)
    assert known.matrix.toarray().tolist() == [[3, 0, 5]]
    assert known.times.tolist() == [30, 50]
    everything = check_profiles(fitted, later, reset=False, keep_new_items=True)
    assert everything.item_ids.tolist() == ["a", "b", "c", "new"]
    assert everything.matrix.toarray().tolist() == [[3, 0, 5, 4]]


def test_a_wide_frame_is_lined_up_by_its_columns(fitted):
    later = pd.DataFrame({"c": [5], "a": [3]})
    assert check_profiles(fitted, later, reset=False).matrix.toarray().tolist() == [[3, 0, 5]]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, Profiles])
def test_without_ids_the_number_of_items_must_match(fitted, container):
    with pytest.raises(ValueError, match="X has 2 features, but Fitted is expecting 3"):
        check_profiles(fitted, container([[1, 2]]), reset=False)


def test_ids_that_match_nothing_are_reported(fitted):
    with pytest.raises(ValueError, match="text and the other numbers"):
        check_profiles(fitted, Profiles([[1]], item_ids=[7]), reset=False)
    with pytest.warns(UserWarning, match="No item id in X"):
        check_profiles(fitted, Profiles([[1]], item_ids=["z"]), reset=False)


def test_a_stored_zero_is_a_rating_only_inside_profiles():
    matrix = sparse.csr_array(([0.0, 4.0], [0, 1], [0, 2]))
    assert as_profiles(matrix).matrix.data.tolist() == [4]
    assert as_profiles(Profiles(matrix)).matrix.data.tolist() == [0, 4]


@pytest.mark.parametrize(
    "columns",
    [
        {"userId": [1], "movieId": [2], "rating": [3]},
        {"who": ["ann"], "what": ["tea"], "stars": [3]},
        {"person": [1], "book": [2], "Rating": [3]},
    ],
)
def test_a_long_frame_is_pointed_to_from_frame(columns):
    with pytest.raises(ValueError, match="from_frame"):
        as_profiles(pd.DataFrame(columns))


def test_ids_are_recognised_by_their_values_or_by_pandas_names():
    rng = np.random.default_rng(0)
    long = pd.DataFrame(rng.integers(1, [500, 900, 6, 10**9], (300, 4)))
    wide = pd.DataFrame(rng.integers(0, 6, (50, 8)))
    for frame in (
        long,
        long.iloc[:, :3].set_axis(["u", "i", "r"], axis=1),
        long.iloc[:20].pivot(index=0, columns=1),
        wide.reset_index(),
        wide.rename_axis("who").reset_index(),
        wide.iloc[:3].rename_axis("Unnamed: 0").reset_index(),
    ):
        with pytest.raises(ValueError, match="from_frame"):
            as_profiles(frame)
    assert as_profiles(pd.DataFrame(rng.integers(1, 101, (50, 3)))).shape == (50, 3)


def test_numbered_columns_are_lined_up_too():
    for labels in ([0, 1, 2], [0, 10, 20]):
        frame = pd.DataFrame({label: [label + 1] for label in labels})
        later = check_profiles(Fitted().fit(frame), frame.iloc[:, [2, 0, 1]], reset=False)
        assert later.matrix.toarray().tolist() == frame.to_numpy().tolist()


def test_one_nan_cannot_turn_zeros_into_ratings(fitted):
    with pytest.raises(ValueError, match="both NaN and 0"):
        check_profiles(fitted, [[np.nan, 0, 3]], reset=False)


@pytest.mark.parametrize("X", [[[None, 0, 2]], np.ma.masked_equal([[99, 0, 2]], 99)])
def test_none_and_masked_cells_are_unrated(X):
    assert as_profiles(X).matrix.data.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("shape", "cause"), [((0, 3), "no users"), ((3, 0), "no items"), ((3, 3), "no ratings")]
)
def test_empty_data_is_refused(shape, cause):
    with pytest.raises(ValueError, match=cause):
        Fitted().fit(np.zeros(shape))


@pytest.mark.parametrize(
    ("y", "pos_label", "expected"),
    [
        (None, None, [0, 1, 0]),
        ([1, 0], None, [1, 1, 0]),
        ([0, 0, 0], None, [0, 1, 0]),
        ([False, False], None, [False, True, False]),
        (["ok", "ok"], "attack", ["ok", "attack", "ok"]),
    ],
)
def test_injected_rows_are_attacks(y, pos_label, expected):
    X = Profiles(np.ones((3, 1)), injected=[False, True, False])
    labels = check_labels(X, y, pos_label)
    assert labels.tolist() == expected
    assert labels.dtype.kind == np.array(expected).dtype.kind


@pytest.mark.parametrize(
    ("y", "pos_label", "injected", "message"),
    [
        (None, None, None, "put an attack before this step"),
        ([1, 1, 1], None, None, "only one class"),
        ([-1, 0, 1], None, None, r"-1 \(unknown\)"),
        ([0, 1, 2], None, None, "3 classes"),
        ([0, 1], None, None, "3 users, but y has 2"),
        (["a", "b"], None, [0, 0, 1], "Name it with pos_label"),
        (["a", "a"], 1, [0, 0, 1], "not of the kind"),
    ],
)
def test_bad_labels_are_named(y, pos_label, injected, message):
    with pytest.raises(ValueError, match=message):
        check_labels(Profiles(np.ones((3, 1)), injected=injected), y, pos_label)
