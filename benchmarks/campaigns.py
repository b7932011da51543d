"""Measure CampaignDetector, always with its default setting.

python benchmarks/campaigns.py clean [FOLDER]          users flagged where nothing is planted
python benchmarks/campaigns.py attacks [FOLDER]        every attack model on every data set
python benchmarks/campaigns.py labelled [FOLDER]       another generator's fakes, and real spam
python benchmarks/campaigns.py calibration [FOLDER]    false campaigns against significance
python benchmarks/campaigns.py limits [FOLDER]         one-rating fakes among one-rating users
python benchmarks/campaigns.py time                    up to 10 million ratings, against WardpHMM

FOLDER holds one folder per data set. By default it is $SKSHILL_DATA. The detector was developed on
other seeds than those drawn here.
"""

import argparse
import os
import resource
from itertools import count, product
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
from classifier import yelp
from hmm_accuracy import load, without_times
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from skshill import CampaignDetector, WardpHMMDetector, attacks
from skshill.datasets import fetch_amazon_spam, make_ratings

REAL = ["ml-100k", "ml-1m", "ml-latest-small", "amazon-beauty-sample"]
CROWDS = ["launch", "polarising", "fans", "one_review", "questionnaire"]
GENERATED = {"generated": (1000, 1600, 100_000), "generated shop": (6000, 800, 20_000)}
MODELS = [
    "Random",
    "Average",
    "AverageOverPopular",
    "Bandwagon",
    "ReverseBandwagon",
    "Segment",
    "LoveHate",
    "PowerItem",
    "PowerUser",
    "Clone",
]
SIZES = (0.01, 0.03, 0.05, 0.1)
OBFUSCATION = {"noise": 0.3, "user_shift": 0.3, "target_shift": True}
seeds = count(70_000)


def site(folder, name):
    if name in GENERATED:
        return make_ratings(*GENERATED[name], crowds=CROWDS, random_state=next(seeds))
    return load(folder, name)


def shuffled(X, y):
    order = np.random.default_rng(next(seeds)).permutation(len(X))
    return X[order], np.asarray(y)[order]


def clean(folder):
    """Percent of users flagged. Nothing in a fit is random, so real data needs one run."""
    rows = []
    for name in [*REAL, *np.repeat(list(GENERATED), 20)]:
        X = site(folder, name)
        for times, version in [("with times", X), ("without", without_times(X))]:
            rows.append((name, times, 100 * CampaignDetector().fit_predict(version).mean()))
    runs = pd.DataFrame(rows, columns=["data", "times", "flagged"])
    return runs.pivot_table("flagged", "data", "times", ["mean", "max"], sort=False).round(3)


def attack_run(folder, name, model, size):
    """Plant one attack, with its other options drawn at random."""
    rng = np.random.default_rng(next(seeds))
    case = {
        "intent": str(rng.choice(["push", "nuke"])),
        "obfuscation": rng.choice(["plain", "obfuscated"]),
        "times": rng.choice(["no times", "no times", "burst", "spread"]),
        "lengths": rng.choice(["real lengths", "real lengths", "3% fillers"]),
    }
    attack = getattr(attacks, f"{model}Attack")(
        attack_size=size,
        intent=case["intent"],
        timing="spread" if case["times"] == "spread" else "burst",
        filler_size=0.03 if case["lengths"] == "3% fillers" else None,
        random_state=next(seeds),
        **(OBFUSCATION if case["obfuscation"] == "obfuscated" else {}),
    )
    X = site(folder, name)
    X, y = attack.inject(without_times(X) if case["times"] == "no times" else X)
    detector = CampaignDetector().fit(X)
    is_named = any(attack.targets_[0] in items for items in detector.campaigns_["targets"])
    figures = {"f1": f1_score(y, detector.labels_), "target named": is_named}
    return {"data": name, "model": model, "size": size, **case, **figures}


def planted(folder):
    """Mean F1: four runs for each data set, model and size, and one on MovieLens 1M."""
    cells = product([*REAL, *GENERATED], MODELS, SIZES)
    runs = pd.DataFrame(
        attack_run(folder, *cell) for cell in cells for _ in range(1 if cell[0] == "ml-1m" else 4)
    )
    is_clone = runs["model"] == "Clone"
    runs.loc[is_clone, "model"] = np.where(runs["size"][is_clone] < 0.03, "Clone, 1%", "Clone")
    others = runs[~is_clone].assign(all="all but clones")
    by = [(runs, "model")]
    by += [(others, name) for name in ("all", "size", "intent", "obfuscation", "times", "lengths")]
    tables = [
        part.pivot_table("f1", name, "data", margins=True, sort=False).drop("All")
        for part, name in by
    ]
    found = runs[runs["f1"] > 0.5]
    print(f"{len(runs)} runs, {len(found)} with F1 above 0.5.")
    print(
        f"Among those: F1 {found['f1'].mean():.3f}, target named {found['target named'].mean():.3f}"
    )
    return pd.concat(tables).round(3)


def labelled(folder):
    """The labels are used for scoring only, and the users are shuffled."""
    film_trust = load(folder, "filmtrust-average-attack")
    path = folder / "filmtrust-average-attack" / "labels.txt"
    fakes = pd.read_csv(path, sep=r"\s+", names=["user", "label"], index_col="user")["label"]
    amazon = folder / "amazon-spam"
    cases = {
        "FilmTrust": (film_trust, fakes.loc[film_trust.user_ids]),
        "Amazon, 5 ratings or more": fetch_amazon_spam(source=amazon),
        "Amazon, all users": fetch_amazon_spam(source=amazon, min_ratings=1),
        "YelpChi": yelp(folder),
    }
    rows = {}
    for name, case in cases.items():
        X, y = shuffled(*case)
        detector = CampaignDetector().fit(X)
        rows[name] = {
            "flagged": detector.labels_.sum(),
            "F1": f1_score(y, detector.labels_),
            "ROC AUC": roc_auc_score(y, detector.scores_),
            "average precision": average_precision_score(y, detector.scores_),
            "AUC of fewest ratings": roc_auc_score(y, -X.lengths),
        }
    return pd.DataFrame(rows).T.round(3)


def calibration(folder):
    """The share of 100 genuine data sets in which any campaign is reported, by significance."""

    def part_of_movielens():
        X = load(folder, "ml-1m")
        return X[np.random.default_rng(next(seeds)).choice(len(X), 300, replace=False)]

    sites = {
        "generated": lambda: make_ratings(500, 600, 25_000, random_state=next(seeds)),
        "generated, with crowds": lambda: make_ratings(
            500, 600, 25_000, crowds=CROWDS, random_state=next(seeds)
        ),
        "generated shop, with crowds": lambda: site(folder, "generated shop"),
        "300 users of ml-1m": part_of_movielens,
    }
    levels, rows = (0.01, 0.05, 0.1, 0.2, 0.5), {}
    for name, draw in sites.items():
        # A campaign that is found at one significance has the same evidence at any higher one.
        tables = [CampaignDetector(significance=0.5).fit(draw()).campaigns_ for _ in range(100)]
        chances = 10.0 ** -np.array([max(table["evidence"], default=0) for table in tables])
        rows[name] = {level: (chances < level).mean() for level in levels}
    return pd.DataFrame(rows).T.round(3)


def limits(folder):
    """A push by 1% on the Beauty sample without times, by how many others rated the target.

    Most fakes are the very same row as the target's genuine admirers. "Ceiling" is the F1 of an
    oracle that knows the labels, but must treat equal rows alike.
    """
    X, rows = without_times(load(folder, "amazon-beauty-sample")), []
    counts = np.bincount(X.matrix.indices)
    for least, most in [(1, 10), (11, 50), (51, 150), (151, 704)]:
        items = X.item_ids[(least <= counts) & (counts <= most)]
        for target in np.random.default_rng(next(seeds)).choice(items, 10):
            attack = attacks.AverageAttack(
                attack_size=0.01, targets=target, random_state=next(seeds)
            )
            attacked, y = attack.inject(X)
            row_keys = attacked.matrix @ np.random.default_rng(0).random(X.shape[1])
            share = pd.Series(y).groupby(row_keys).transform("mean")
            ceiling = max(f1_score(y, share >= cut) for cut in share[share > 0].unique())
            found = f1_score(y, CampaignDetector().fit_predict(attacked))
            rows.append((f"{least} to {most}", found, ceiling))
    runs = pd.DataFrame(rows, columns=["other raters", "F1", "ceiling"])
    return runs.groupby("other raters", sort=False).mean().round(3)


def time_all(_):
    """Seconds for one fit with a 1% attack, and the process's peak memory so far."""
    shapes = [(1000, 1600, 10**5), (6040, 3706, 10**6), (200_000, 25_000, 10**6)]
    shapes += [(71_567, 10_681, 10**7), (2_000_000, 250_000, 10**7)]
    attack = attacks.AverageAttack(attack_size=0.01, random_state=0)
    warm_up, _ = attacks.AverageAttack(random_state=0).inject(
        make_ratings(300, 400, random_state=0)
    )
    CampaignDetector().fit(warm_up)  # Loads the compiled loops.
    WardpHMMDetector().fit(warm_up)
    rows = {}
    for shape in shapes:
        X, y = attack.inject(make_ratings(*shape, random_state=0))
        detector = CampaignDetector()
        row = {"seconds": timeit(lambda X=X, detector=detector: detector.fit(X), number=1)}
        row["F1"] = f1_score(y, detector.labels_)
        if shape[2] < 10**7:
            row["WardpHMM seconds"] = timeit(lambda X=X: WardpHMMDetector().fit(X), number=1)
            row["ratio"] = row["WardpHMM seconds"] / row["seconds"]
        row["peak GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        rows["{:,} users, {:,} items, {:,} ratings".format(*shape)] = row
    return pd.DataFrame(rows).T.round(2)


if __name__ == "__main__":
    parts = {
        "clean": clean,
        "attacks": planted,
        "labelled": labelled,
        "calibration": calibration,
        "limits": limits,
        "time": time_all,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("SKSHILL_DATA"))
    arguments = parser.parse_args()
    if arguments.folder is None and arguments.part != "time":
        parser.error("name the data's folder, or set SKSHILL_DATA")
    print(parts[arguments.part](arguments.folder).to_string())
