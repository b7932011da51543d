import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from skshill import Profiles
from skshill.attacks import RandomAttack
from skshill.preprocessing import ToMatrix

X = Profiles([[5, np.nan, -1], [0, 2.5, np.nan]], item_ids=["a", "b", "c"])


def test_values_survive_and_a_zero_stays_stored():
    matrix = ToMatrix().fit_transform(X)
    assert matrix.format == "csr"
    assert matrix.data.tolist() == [5, -1, 0, 2.5]


def test_later_data_is_lined_up_by_item_id():
    later = Profiles([[1, 2, 3]], item_ids=["c", "new", "a"])
    assert ToMatrix().fit(X).transform(later).toarray().tolist() == [[3, 0, 1]]


def test_a_step_that_works_in_place_leaves_the_input_alone():
    make_pipeline(ToMatrix(), Normalizer(copy=False)).fit_transform(X)
    assert X.matrix.data.tolist() == [5, -1, 0, 2.5]


def test_indices_are_32_bit_for_trees_and_liblinear():
    wide = sparse.csr_array(
        (np.ones(2), np.arange(2, dtype=np.int64), np.arange(3, dtype=np.int64))
    )
    matrix = ToMatrix().fit_transform(wide)
    assert matrix.indices.dtype == matrix.indptr.dtype == np.int32


def test_features_are_named_after_the_items():
    assert ToMatrix().fit(X).get_feature_names_out().tolist() == ["a", "b", "c"]
    assert ToMatrix().fit(np.eye(2)).get_feature_names_out().tolist() == ["x0", "x1"]
    with pytest.raises(ValueError, match="length equal to the 3 items"):
        ToMatrix().fit(X).get_feature_names_out(["a"])


def test_injected_rows_are_refused_with_the_way_out():
    with pytest.raises(ValueError, match="PlantedAttackClassifier"):
        make_pipeline(RandomAttack(), ToMatrix(), LogisticRegression()).fit(X, [0, 1])
    with pytest.raises(ValueError, match="PlantedAttackClassifier"):
        ToMatrix().fit(X).transform(RandomAttack().fit_transform(X))
