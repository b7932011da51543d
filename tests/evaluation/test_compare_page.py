import re
from pathlib import Path

import pytest


def test_the_page_on_comparing_runs_and_finds_its_attacks():
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    text, page = (Path(__file__).parents[2] / "docs/compare.md").read_text(), {}
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), page)
    plt.close("all")
    assert page["results"].groupby("detector")["f1"].mean().idxmax() == "mine"
    assert (page["effect"]["prediction_shift"] > 0).all()
