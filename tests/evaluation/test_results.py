"""The tests of significance and the plots, on a frame of results."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import friedmanchisquare

from skshill.evaluation import SweepDisplay, friedman_test, stability_test


@pytest.fixture
def results():
    cells = [("none", 0, 0), *product(["random", "average"], [0.01, 0.1], ["real", 0.1, 0.03])]
    rows = [(name, seed, *cell) for name, seed, cell in product("abc", range(2), cells)]
    frame = pd.DataFrame(rows, columns=["detector", "seed", "attack", "attack_size", "filler_size"])
    merit = np.random.default_rng(0).random(len(rows)) / 2 + frame["detector"].eq("b") / 2
    return frame.assign(f1=merit.where(frame["attack"] != "none"), false_alarms=100 - 100 * merit)


def test_friedman_equals_scipy_in_any_row_order(results):
    columns = [rows["f1"].dropna() for _, rows in results.groupby("detector")]
    outcome = friedman_test(results.sample(frac=1, random_state=0))
    assert outcome[:2] == pytest.approx(tuple(friedmanchisquare(*columns)))
    assert (outcome.n_blocks, outcome.mean_ranks["b"]) == (24, 1)
    # The tabled critical value for three treatments is 2.343.
    assert outcome.critical_difference == pytest.approx(2.343 * np.sqrt(2 / 24), rel=1e-3)


def test_fewer_false_alarms_are_better_and_a_failure_is_worst(results):
    assert friedman_test(results, "false_alarms").mean_ranks["b"] == 1
    results.loc[results["detector"] == "b", "f1"] = np.nan
    assert friedman_test(results).mean_ranks["b"] == 3
    assert friedman_test(results.assign(f1=1.0)).pvalue == 1


def test_unfit_results_are_refused(results):
    for message, frame in {
        "wilcoxon": results[results["detector"] != "a"],
        "a lacks test sets": results[1:],
        "two rows": pd.concat([results, results]),
        "no column 'f1'": results.drop(columns="f1"),
    }.items():
        with pytest.raises(ValueError, match=message):
            friedman_test(frame)
    with pytest.raises(ValueError, match="several detectors"):
        stability_test(results, ["f1", "false_alarms"])


def test_stability_ranks_the_runs_and_is_blind_to_their_spread():
    runs = np.random.default_rng(0).random((30, 3))
    frame = pd.DataFrame(runs, columns=["recall", "precision", "balanced_accuracy"])
    assert stability_test(frame)[:2] == pytest.approx(tuple(friedmanchisquare(*runs)))
    assert stability_test(frame / 1000).pvalue == stability_test(frame).pvalue


@pytest.fixture
def plt():
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    yield plt
    plt.close("all")


def test_lines_are_means_and_real_lengths_stand_apart(results, plt, tmp_path):
    results.to_csv(tmp_path / "rows.csv")
    display = SweepDisplay.from_results(pd.read_csv(tmp_path / "rows.csv"), ["false_alarms", "f1"])
    assert [ax.get_title() for ax in display.axes_[0]] == ["random", "average"]
    ax = display.axes_[1, 1]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["3%", "10%", "real"]
    means = results.query("detector == 'b' and attack == 'average'").groupby("filler_size")["f1"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), np.insert(means.mean().array, 2, np.nan))
    assert [text.get_text() for text in display.figure_.legends[0].get_texts()] == [*"abc"]


def test_panels_by_filler_size_in_a_given_figure(results, plt):
    figure = plt.figure(layout="constrained")
    display = SweepDisplay.from_results(results, x="attack_size", by="filler_size", figure=figure)
    titles = [ax.get_title() for ax in figure.axes]
    assert titles == ["Filler size 3%", "Filler size 10%", "Real lengths"]
    assert display.axes_[0, 0].get_xlabel() == "Attack size"
    assert SweepDisplay.from_results(results, by=None).axes_.shape == (1, 1)
    with pytest.raises(ValueError, match="x must be one of"):
        SweepDisplay.from_results(results, by="filler_size")
