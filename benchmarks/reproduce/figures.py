"""Where and how the sweeps leave their tables and plots."""

from pathlib import Path

import matplotlib.pyplot as plt

FOLDER = Path(__file__).parents[2] / "docs" / "figures"
CELL = ["detector", "attack", "attack_size", "filler_size"]
KEPT = ["recall", "precision", "f1", "balanced_accuracy", "roc_auc", "false_alarm_rate"]


def add_options(parser, name, n_seeds):
    parser.add_argument("--seeds", type=int, default=n_seeds)
    parser.add_argument("--journal", default=f"build/{name}.jsonl", help="keeps the finished runs")
    parser.add_argument("--out", type=Path, default=FOLDER, help="for the table and the plots")
    parser.add_argument("--n-jobs", type=int, default=-1)


def save_cells(results, path):
    """Write each cell's means over the seeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    results.groupby(CELL, sort=False)[KEPT].mean().round(3).to_csv(path)


def save_plot(display, title, path):
    display.figure_.suptitle(title, x=0.01, horizontalalignment="left")
    display.figure_.savefig(path, dpi=70)
    plt.close(display.figure_)


def show(table):
    """Print a Markdown table."""
    rows = [["", *table.columns], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    print(*(f"| {' | '.join(map(str, row))} |" for row in rows), "", sep="\n", flush=True)
