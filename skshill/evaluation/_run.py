"""Running every detector through every round of an experiment."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import isfunction
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed

from skshill._sklearn import Interval, StrOptions
from skshill.evaluation._data import Labelled, Training
from skshill.evaluation._entrant import Entrant, Prepared
from skshill.evaluation._harm import EFFECTS, attack_effect
from skshill.evaluation._journal import Journal, Rows
from skshill.evaluation._kinds import core
from skshill.evaluation._metrics import METRICS, detection_metrics
from skshill.model_selection._fingerprint import fingerprint

_LIBRARIES = ("skshill.", "sklearn.")
#: For the parameters that `sweep` and `compare` share.
RUN_CONSTRAINTS = {
    "labelled_size": [Interval(Real, 0, 1, closed="right")],
    "fit_on_clean": [list, tuple, set],
    "n_jobs": [Integral, None],
    "verbose": ["verbose"],
    "journal": [str, os.PathLike, None],
    "on_error": [StrOptions({"warn", "raise"})],
}


class TrainingPlan(Protocol):
    def draw(self, data: Any) -> Training: ...


class TestPlan(Protocol):
    @property
    def columns(self) -> dict[str, Any]: ...

    def draw(self, data: Any) -> Labelled: ...


class Round(NamedTuple):
    """One training set and the test sets that go with it. Each is drawn where it is needed."""

    seed: int
    training: TrainingPlan
    tests: Sequence[TestPlan]


@dataclass(frozen=True)
class Job:
    """One detector in one round."""

    entrant: Entrant
    round: Round
    harm: bool

    def key(self, data_digest: str) -> str:
        """Return a digest of all that decides the rows."""
        detector = self.entrant.detector
        idle = [name for name in detector.get_params() if name.endswith(("n_jobs", "verbose"))]
        entrant = replace(self.entrant, detector=clone(detector).set_params(**dict.fromkeys(idle)))
        training = self.round.training if entrant.needs_training else None
        tested = [getattr(test, "attack", None) for test in self.round.tests]
        parts = [*_parts(detector), *getattr(training, "attacks", ()), *tested]
        code = [method for part in parts for method in _own_methods(part)]
        return fingerprint((data_digest, entrant, training, self.round.tests, self.harm, *code))

    def run(self, data: Any, on_error: str) -> Rows:
        """Return a row for each test set."""
        prepared = Prepared(self.entrant, self.round.seed)
        failure: dict[str, Any] = {}
        if self.entrant.needs_training:
            training = self.round.training.draw(data)
            with _noting_errors(failure, on_error):
                prepared.learn(training)
        return [
            {"detector": self.entrant.name, **plan.columns, "best_params": prepared.best_params}
            | (failure or self._measure(prepared, plan.draw(data), on_error))
            for plan in self.round.tests
        ]

    def _measure(self, prepared: Prepared, test: Labelled, on_error: str) -> dict[str, Any]:
        row: dict[str, Any] = {}
        with _noting_errors(row, on_error):
            verdict, times = prepared.judge(test)
            row |= detection_metrics(test.y, *verdict) | times
            if self.harm and test.targets is not None:
                effect = attack_effect(test.X, test.y, test.targets, flagged=verdict.flagged)
                row |= effect.mean().to_dict()
        return row


def run_rounds(
    entrants: list[Entrant],
    data: Any,
    rounds: list[Round],
    *,
    harm: bool = False,
    n_jobs: int | None,
    verbose: int,
    journal: str | os.PathLike[str] | None,
    on_error: str,
) -> pd.DataFrame:
    """Return a row for each round, entrant and test set, in that order."""
    jobs = list(_jobs(entrants, rounds, harm))
    done = Journal(journal)
    if journal is None:
        keys = [str(number) for number in range(len(jobs))]
    else:
        data_digest = fingerprint(data)
        keys = [job.key(data_digest) for job in jobs]
    waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in done.rows}

    parts = BarColumn(), MofNCompleteColumn(), "fits", TimeElapsedColumn()
    console = Console(stderr=True, quiet=not verbose)
    with Progress(*parts, console=console, redirect_stdout=False, disable=not verbose) as bar:
        task = bar.add_task("", total=len(jobs), completed=len(jobs) - len(waiting))
        for key, rows in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
            delayed(_run)(key, job, data, on_error) for key, job in waiting.items()
        ):
            done.add(key, rows)
            bar.advance(task)

    measures = [*METRICS, *(EFFECTS if harm else ()), "fit_time", "score_time"]
    columns = ["detector", *rounds[0].tests[0].columns, *measures, "best_params", "error"]
    results = pd.DataFrame([row for key in keys for row in done.rows[key]], columns=columns)
    _warn_of_failures(results)
    return results.astype({"best_params": "string", "error": "string"})


def _jobs(entrants: list[Entrant], rounds: list[Round], harm: bool) -> Iterator[Job]:
    for round_ in rounds:
        for entrant in entrants:
            if entrant.needs_training:
                yield Job(entrant, round_, harm)
            else:
                yield from (Job(entrant, round_._replace(tests=[t]), harm) for t in round_.tests)


def _parts(detector: Any) -> list[Any]:
    """Return the estimator that gives the verdicts, and every other step or inner estimator."""
    last, inner = core(detector), detector.get_params().values()
    return [last, *(part for part in inner if isinstance(part, BaseEstimator) and part is not last)]


def _own_methods(part: Any) -> list[Any]:
    """Return the methods of a class under development, so that an edit voids its old rows."""
    kinds = [kind for kind in type(part).__mro__ if not kind.__module__.startswith(_LIBRARIES)]
    return [member for kind in kinds for member in vars(kind).values() if isfunction(member)]


def _run(key: str, job: Job, data: Any, on_error: str) -> tuple[str, Rows]:
    return key, job.run(data, on_error)


@contextmanager
def _noting_errors(row: dict[str, Any], on_error: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if on_error == "raise":
            raise
        row["error"] = f"{type(error).__name__}: {error}"


def _warn_of_failures(results: pd.DataFrame) -> None:
    for name, errors in results.dropna(subset="error").groupby("detector", sort=False)["error"]:
        warnings.warn(
            f"{name} failed on {len(errors)} of its test sets, whose metrics are NaN. "
            f'on_error="raise" shows where. The first error was {errors.iloc[0]}',
            FitFailedWarning,
            stacklevel=5,
        )
