"""The WardpHMM paper's Figures 3 to 8 on Amazon Beauty, with a control and real profile lengths.

    python benchmarks/reproduce/wardp_hmm.py [FILE]

FILE is ratings_Beauty.csv (McAuley et al.), or its first 30,000 rows: user, item, rating and time,
under a header. By default it is in $SKSHILL_DATA/amazon-beauty-sample. Finished runs are kept in
the journal, so the same command resumes.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import pandas as pd
from figures import add_options, save_cells, save_plot, show

from skshill import ProfileLengthDetector, Profiles, UDHMMDetector, WardpHMMDetector
from skshill.attacks import AverageOverPopularAttack
from skshill.evaluation import SweepDisplay, sweep, wardp_protocol

PUBLISHED = {"UD-HMM": UDHMMDetector(), "WardpHMM, paper's cut": WardpHMMDetector(cut="paper")}
OTHERS = {"WardpHMM, default cut": WardpHMMDetector(), "Profile length": ProfileLengthDetector()}
METRICS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
# The paper's sample has this many ratings, of 757 items. So have the file's first rows.
N_RATINGS = 5255


def ranges(results):
    """Return the lowest and highest mean over the attack sizes, as the paper's text gives them."""
    attacked = results[results["attack"] != "none"]
    fillers = attacked["filler_size"].map({0.03: "3%", 0.05: "5%", "real": "real lengths"})
    cells = attacked.groupby([attacked["detector"] + ", " + fillers, "attack_size"], sort=False)
    means = cells[list(METRICS)].mean().rename(columns=METRICS).groupby(level=0, sort=False)
    return means.agg(lambda values: f"{values.min():.2f} to {values.max():.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(os.environ.get("SKSHILL_DATA", ""), "amazon-beauty-sample/ratings_Beauty.csv")
    parser.add_argument("file", nargs="?", type=Path, default=default)
    add_options(parser, "wardp_hmm", n_seeds=20)
    options = parser.parse_args()
    if not options.file.is_file():
        parser.error(f"there is no {options.file}: give the file, or set SKSHILL_DATA")
    columns = ["user", "item", "rating", "time"]
    frame = pd.read_csv(
        options.file, header=0, names=columns, usecols=range(4), dtype={"item": str}
    )
    run = partial(
        sweep,
        attacks=[AverageOverPopularAttack()],
        attack_sizes=[0.01, 0.03, 0.05, 0.1, 0.25],
        seeds=options.seeds,
        journal=options.journal,
        n_jobs=options.n_jobs,
    )

    X, protocol = Profiles.from_frame(frame), wardp_protocol(train_size=5000)
    results = run(PUBLISHED | OTHERS, X, filler_sizes=[0.03, 0.05, None], protocol=protocol)
    save_cells(results, options.out / "wardp-hmm.csv")
    display = SweepDisplay.from_results(results, list(METRICS), x="attack_size", by="filler_size")
    title = "Average-over-popular attack on 5,000 users of Amazon Beauty"
    save_plot(display, title, options.out / "wardp-hmm.png")
    show(ranges(results))
    clean = results[results["attack"] == "none"].groupby("detector", sort=False)["false_alarms"]
    show(clean.mean().to_frame("Flagged with no attack"))

    print(f"On the file's first {N_RATINGS:,} rows:\n")
    X = Profiles.from_frame(frame[:N_RATINGS])
    show(ranges(run(PUBLISHED, X, filler_sizes=[0.03, 0.05], protocol=wardp_protocol())))


if __name__ == "__main__":
    main()
