"""Reading the command's inputs, and choosing where it may write."""

import itertools
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from skshill.cli._terminal import count, progress, reader_notes, say
from skshill.io import read_labels, read_ratings
from skshill.profiles import Profiles

USER_COLUMNS = ["id", "score", "flag", "campaign", "reasons", "verdict"]
CAMPAIGN_COLUMNS = [
    *("campaign", "target", "intent", "n_accounts", "start", "end", "evidence"),
    *("mean_with", "mean_without", "prediction_shift", "hit_ratio_with", "hit_ratio_without"),
]
SCAN_FILES = "users.csv", "campaigns.csv", "report.html"
_ELSEWHERE = "Choose another --out, or leave --out out to get a new folder."


def load_ratings(
    path: Path, *, no_time: bool = False, **options: Any
) -> tuple[Profiles, list[str]]:
    """Return the ratings, and the lines that were printed about how they were read."""
    progress(f"Reading {path}")
    say(str(path), bold=True)
    with reader_notes() as notes:
        X = read_ratings(path, **options | ({"time": False} if no_time else {}))
    notes.append(describe(X))
    say(f"  {notes[-1]}")
    return X, notes


def load_labels(path: Path, X: Profiles, **options: Any) -> tuple[NDArray[np.int64], list[str]]:
    say(str(path), bold=True)
    with reader_notes("labels_") as notes:
        y = read_labels(path, X, **options)
    return y, notes


def describe(X: Profiles) -> str:
    period = "" if X.times is None else f", from {day(X.times.min())} to {day(X.times.max())}"
    return (
        f"{count(X.matrix.nnz, 'rating')} of {X.scale.lowest:g} to {X.scale.highest:g} by "
        f"{count(len(X), 'user')} on {count(X.shape[1], 'item')}{period}."
    )


def moment(seconds: float) -> datetime:
    """Return a time, or the calendar's end for a number that lies beyond it."""
    within = float(np.clip(seconds, -6e10, 2.5e11))
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=within)


def day(seconds: float) -> str:
    return moment(seconds).date().isoformat()


def choose_folder(out: Path | None, default: str) -> Path:
    """Return ``out``, or else the first of default, default-2 and so on that does not exist."""
    if out is not None:
        return out.expanduser()
    names = itertools.chain([default], (f"{default}-{number}" for number in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


def check_absent(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise FileExistsError(
                f"{path} exists, and will not be overwritten. Choose another --out."
            )


def check_scan_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse to replace anything but the untouched outputs of an earlier scan."""
    for source in inputs:
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise FileExistsError(f"{folder} is part of the input {source}. {_ELSEWHERE}")
        for path in (folder / name for name in SCAN_FILES):
            if path.exists() and path.samefile(source):
                raise FileExistsError(f"{path} is an input, so it is kept. {_ELSEWHERE}")
    users, campaigns, report = (folder / name for name in SCAN_FILES)
    for path, is_untouched in [
        (users, lambda path: _is_unreviewed(path, USER_COLUMNS)),
        (campaigns, lambda path: _is_unreviewed(path, CAMPAIGN_COLUMNS)),
        (report, lambda path: b'<meta name="generator" content="skshill">' in path.read_bytes()),
    ]:
        if path.exists() and not is_untouched(path):
            raise FileExistsError(
                f"{path} holds verdicts, or is not as a scan left it, so it is kept. {_ELSEWHERE}"
            )


def _is_unreviewed(path: Path, columns: list[str]) -> bool:
    """Say whether a table has only these columns, and no verdict."""
    try:
        table = pl.read_csv(path, infer_schema=False, glob=False).drop("exact_id", strict=False)
    except pl.exceptions.PolarsError:
        return False
    return table.columns == columns and not ("verdict" in table and table["verdict"].count())
