import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from skshill.model_selection import HHOSearchCV


def build_network(width):
    import keras

    return keras.Sequential(
        [keras.Input((1,)), keras.layers.Dense(width), keras.layers.Dense(1, "sigmoid")]
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scikeras_classifier_gets_stratified_folds_and_roc_auc(tmp_path):
    from scikeras.wrappers import KerasClassifier

    network = KerasClassifier(build_network, loss="bce", run_eagerly=True, verbose=0)
    # Sorted labels leave one class in each unstratified fold.
    X, y = np.linspace(-1, 1, 16)[:, None], np.repeat(["no", "yes"], 8)
    options = {"scoring": "roc_auc", "cv": 2, "journal": tmp_path / "journal"}
    search = HHOSearchCV(Pipeline([("net", network)]), {"net__model__width": [3]}, **options)
    assert is_classifier(search)
    first = search.fit(X, y).cv_results_["mean_fit_time"]
    assert search.score(X, y) in (0, 1)
    assert search.best_estimator_[-1].model_.layers[0].units == 3
    assert search.set_params(refit=False).fit(X, y).cv_results_["mean_fit_time"] == first
