"""Time the search. Run it on an idle machine with two cores or more.

    python benchmarks/search/timing.py [optimiser] [stock] [workers] [defaults]

Without arguments it runs the first three, in about six minutes. "defaults" takes far longer.
All but "optimiser" need SKSHILL_DATA.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
import problems
from scores import ONE_SPLIT, Objective

from skshill import CNNSADClassifier, DLDRAClassifier, HHOSearchCV


def timed(network, **options):
    """Search a network's table on Amazon, say how it went, and return the search and its time."""
    X, y, _ = problems.amazon()
    search = HHOSearchCV(network(random_state=0), network.search_space(), random_state=0, **options)
    seconds = timeit(partial(search.fit, X, y), number=1)
    print(
        f"  {network.__name__}, n_jobs={search.n_jobs}: {seconds:.0f} s, "
        f"{len(search.cv_results_['params'])} candidates, validation F1 {search.best_score_:.4f}"
    )
    return search, seconds


def keep_to_cores(n_cores):
    """Confine this process's threads, and what they start. It works on Linux only."""
    cores = sorted(os.sched_getaffinity(0))[:n_cores]
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)


def optimiser():
    """The cost of a candidate when fitting and scoring are free."""
    for n_axes, n_candidates in [(4, 100), (10, 300), (30, 150)]:
        problem = problems.shifted(problems.levy, n_axes)
        options = {"max_candidates": n_candidates, "n_iter_no_change": None, "random_state": 0}
        estimator = Objective(partial(problem.score, seed=0))
        search = HHOSearchCV(estimator, problem.space, **options, **ONE_SPLIT)
        each = timeit(partial(search.fit, np.zeros((2, 1))), number=1) / n_candidates
        print(f"  {n_axes} parameters, {n_candidates} candidates: {1000 * each:.1f} ms each")


def stock():
    """A DL-DRA search, worker start and refit included, against stock Keras fits."""
    import keras

    X, y, split = problems.amazon()
    X, y = X[split[0][0]], y[split[0][0]]
    network = DLDRAClassifier(size=60, activation="relu", epochs=1).fit(X, y)
    model = keras.models.clone_model(network.to_keras())
    model.compile(keras.optimizers.Adam(network.learning_rate), "binary_crossentropy")
    fit = partial(model.fit, network.to_images(X), y, batch_size=68, epochs=16, verbose=0)
    one_fit = timeit(fit, number=1)
    print(f"  One stock fit of (60, relu, 68, 16): {one_fit:.1f} s")
    search, seconds = timed(DLDRAClassifier, cv=split, n_jobs=2)
    print(f"  The search took as long as {seconds / one_fit:.1f} stock fits")
    tried = pd.DataFrame(search.cv_results_["params"])
    longest = tried.groupby(["size", "activation", "batch_size"])["epochs"].max()
    print(
        f"  Sharing runs would save {1 - longest.sum() / tried['epochs'].sum():.0%} of the epochs"
    )


def workers():
    """Two workers on two cores against one core, each with TensorFlow already loaded."""
    X, y, split = problems.amazon()
    seconds, candidates = [], []
    for n_jobs in (2, 1):
        # Left alone, a single fit prepares its next batch on the second core.
        keep_to_cores(n_jobs)
        HHOSearchCV(CNNSADClassifier(), {"epochs": [1, 2]}, cv=2, n_jobs=n_jobs).fit(X, y)
        search, taken = timed(CNNSADClassifier, cv=split, n_jobs=n_jobs, max_candidates=48)
        seconds.append(taken)
        candidates.append(search.cv_results_["params"])
    print(f"  {seconds[1] / seconds[0]:.2f}x; same candidates: {candidates[0] == candidates[1]}")


def defaults():
    """A DL-DRA search with every default but the seeds: five folds and no workers."""
    start = time.process_time()
    timed(DLDRAClassifier)
    print(f"  Processor time: {time.process_time() - start:.0f} s")


def main():
    parts = {part.__name__: part for part in (optimiser, stock, workers, defaults)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["optimiser", "stock", "workers"])
    for name in parser.parse_args().parts:
        print(parts[name].__doc__, flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
