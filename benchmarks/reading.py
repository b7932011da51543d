"""Time read_ratings against the pandas route to the same matrix.

python benchmarks/reading.py [--rows 10000000] [--shape movies] [--form quoted]
"""

import argparse
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from skshill.io import read_ratings
from skshill.profiles import RepeatedRatingsWarning

# Users and items per ten million ratings.
SHAPES = {"movies": (71_567, 10_681), "marketplace": (2_000_000, 250_000)}


def write_export(path: Path, n_rows: int, shape: str, form: str) -> None:
    """Write shuffled ratings with text ids, long-tailed activity and some repeated pairs."""
    rng = np.random.default_rng(0)
    n_users, n_items = (max(size * n_rows // 10**7, 100) for size in SHAPES[shape])

    def draw_ids(prefix: str, count: int) -> pl.Series:
        ids = prefix + pl.Series(rng.choice(10**9, count, replace=False)).cast(str).str.zfill(9)
        drawn = np.append(np.arange(count), count * rng.random(n_rows - count) ** 2)
        return ids.gather(rng.permutation(drawn.astype(np.int64)))

    seconds = pl.Series(rng.integers(1_500_000_000, 1_700_000_000, n_rows))
    pl.DataFrame(
        {
            "user": draw_ids("U", n_users),
            "item": draw_ids("B", n_items),
            "rating": rng.integers(1, 11, n_rows) / 2,
            "timestamp": pl.from_epoch(seconds) if form == "dates" else seconds,
        }
    ).write_csv(
        path,
        quote_style="always" if form == "quoted" else "necessary",
        datetime_format="%Y-%m-%d %H:%M:%S",
    )


def pandas_route(path: Path, form: str) -> sparse.csr_array:
    dates = ["timestamp"] if form == "dates" else None
    frame = pd.read_csv(path, dtype={"user": str, "item": str}, parse_dates=dates)
    frame = frame.drop_duplicates(["user", "item"], keep="last")
    users, items = pd.factorize(frame["user"])[0], pd.factorize(frame["item"])[0]
    return sparse.csr_array((frame["rating"].to_numpy(), (users, items)))


def timed(read):
    wall, cpu = time.perf_counter(), time.process_time()
    matrix = read()
    return matrix, time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--shape", choices=SHAPES, nargs="+", default=list(SHAPES))
    parser.add_argument("--form", choices=["plain", "quoted", "dates"], default="plain")
    options = parser.parse_args()
    warnings.simplefilter("ignore", RepeatedRatingsWarning)

    print("| Shape | Rows | pandas, s | read_ratings, s | Ratio | Ratio of CPU time |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        for shape in options.shape:
            write_export(path, options.rows, shape, options.form)
            ours, wall, cpu = timed(lambda: read_ratings(path).matrix)
            theirs, their_wall, their_cpu = timed(lambda: pandas_route(path, options.form))
            assert (ours.shape, ours.nnz) == (theirs.shape, theirs.nnz)
            print(
                f"| {shape} | {options.rows:,} | {their_wall:.1f} | {wall:.1f} "
                f"| {their_wall / wall:.1f} | {their_cpu / cpu:.1f} |"
            )


if __name__ == "__main__":
    main()
