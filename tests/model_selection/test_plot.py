import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from skshill.model_selection import ParameterScoreDisplay, Real, SearchHistoryDisplay

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_history(make_search, rows):
    search = make_search({"a": Real(0, 1)}, n_hawks=5, max_iter=3).fit(rows)
    ax = SearchHistoryDisplay.from_search(search).ax_
    dots = ax.collections[0].get_offsets()
    assert dots[dots[:, 0] == 2, 1].tolist() == search.history_[1]["scores"]
    assert ax.lines[0].get_xydata()[-1].tolist() == [3, search.best_score_]


def test_score_against_each_parameter(make_search, rows):
    space = [{"a": [0.001, 0.1, 1]}, {"kind": [None, [1], "x"]}]
    scoring = {"own": lambda model, X: model.score(X), "a": lambda model, X: model.a}
    search = make_search(space, scoring=scoring, refit="a").fit(rows)
    axes = ParameterScoreDisplay.from_search(search).axes_
    np.testing.assert_allclose(*axes["a"].collections[0].get_offsets().T)
    assert axes["a"].get_xscale() == "log"
    assert {label.get_text() for label in axes["kind"].get_xticklabels()} == {"None", "[1]", "x"}
    with pytest.raises(ValueError, match="no metric 'f1'"):
        ParameterScoreDisplay.from_search(search, metric="f1")


@pytest.mark.parametrize("display", [ParameterScoreDisplay, SearchHistoryDisplay])
def test_an_unfitted_search_is_refused(make_search, display):
    with pytest.raises(NotFittedError):
        display.from_search(make_search({"a": [1]}))
