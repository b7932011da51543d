"""The examples and the manual's code run, on a smaller budget where they search."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

from sklearn.metrics import f1_score

ROOT = Path(__file__).parents[1]


def f1_scores(printed):
    return [float(score) for score in re.findall(r"recall \S+ F1 ([\d.]+)", printed)]


def test_the_amazon_example_reports_the_test_users(real_data, monkeypatch, capsys):
    options = ["--source", str(real_data("amazon-spam")), "--network=cnn-sad", "--max-candidates=3"]
    monkeypatch.setattr(sys, "argv", ["amazon.py", *options])
    runpy.run_path(str(ROOT / "examples/amazon.py"), run_name="__main__")
    (f1,) = f1_scores(capsys.readouterr().out)
    assert f1 > 0.8


def run_page(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("".join(blocks), names)
    return SimpleNamespace(**names)


def test_the_readme_finds_its_attack():
    page = run_page("README.md")
    assert f1_score(page.y, page.flagged) > 0.9
    assert page.search.best_params_.keys() == page.space.keys()


def test_the_networks_page_finds_its_attack():
    page = run_page("docs/networks.md")
    assert page.network.score(page.X_test, page.y_test) > 0.8


def test_the_data_page_builds_its_profiles():
    assert run_page("docs/data.md").X.user_ids.tolist() == ["ann", "bo"]


def test_the_attacks_page_plants_its_own_model():
    assert run_page("docs/attacks.md").y.sum() == 20


def test_the_baselines_page_learns_from_few_labels():
    assert run_page("docs/baselines.md").f1.min() > 0.9


def test_the_campaigns_page_finds_its_attack():
    page = run_page("docs/campaigns.md")
    assert f1_score(page.y, page.detector.labels_) > 0.9


def test_the_classifier_page_finds_the_rest_from_three_verdicts():
    page = run_page("docs/classifier.md")
    assert f1_score(page.truth, page.classifier.transduction_) > 0.9
