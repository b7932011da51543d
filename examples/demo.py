"""Plant attacks in generated ratings and find them again, with labels and without."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedShuffleSplit, train_test_split

from skshill import DLDRAClassifier, HHOSearchCV, WardpHMMDetector
from skshill.attacks import AverageAttack, BandwagonAttack, MixedAttack, RandomAttack
from skshill.datasets import make_ratings

MODELS = RandomAttack, AverageAttack, BandwagonAttack


def report(name: str, truth: np.ndarray, flagged: np.ndarray) -> None:
    precision, recall, f1, _ = precision_recall_fscore_support(truth, flagged, average="binary")
    print(f"{name}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")


def main(max_candidates: int = 32) -> None:
    ratings = make_ratings(2400, 1500, 80_000, min_ratings=15, random_state=0)
    print(f"Generated {ratings}")
    known, held_out = train_test_split(ratings, test_size=1000, random_state=0)

    # Each campaign draws its own target, so the network cannot pass by remembering an item.
    past = MixedAttack([model(n_fakes=20) for model in MODELS for _ in range(8)], random_state=1)
    X, y = past.inject(known)
    new = MixedAttack([model(n_fakes=40) for model in MODELS], random_state=2)
    X_test, y_test = new.inject(held_out)
    print(f"Planted {y.sum()} fakes to learn from, and {y_test.sum()} among held-out users.\n")

    print("Tuning DL-DRA with Harris Hawks ...")
    search = HHOSearchCV(
        DLDRAClassifier(random_state=0),
        {**DLDRAClassifier.search_space(), "size": range(20, 51), "epochs": range(3, 16)},
        cv=StratifiedShuffleSplit(n_splits=1, test_size=0.25, random_state=0),
        max_candidates=max_candidates,
        n_jobs=2,
        verbose=1,
        random_state=0,
    ).fit(X, y)
    print(f"Best: {search.best_params_}, validation F1 {search.best_score_:.3f}\n")

    print("On the held-out users")
    report("  DL-DRA, with labels", y_test, search.predict(X_test))
    detector = WardpHMMDetector(random_state=0)
    report("  WardpHMM, with none", y_test, detector.fit_predict(X_test))
    n_accused = detector.fit_predict(held_out).sum()
    print(f"  With no fakes planted, WardpHMM flags {n_accused} of {len(held_out)}.")


if __name__ == "__main__":
    main()
