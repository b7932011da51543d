"""A JSON Lines record of a search, from which the same call resumes.

The first line holds the format's version, the seed, the folds and fingerprints of what was
searched. Each further line is one finished fit. A line counts once its newline is written.
"""

import json
import math
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skshill.model_selection._fingerprint import fingerprint

Result: TypeAlias = dict[str, Any]

VERSION = 1
_FORMAT = {"format": "skshill search journal"}
_OPENING = json.dumps(_FORMAT)[:-1].encode()
# Such a failure says nothing of the candidate, so a later run should try it again.
_MACHINE_FAULT = re.compile(r"^\S*(Memory|ResourceExhausted|OS)Error\b|\[Errno ", re.MULTILINE)


class Journal:
    """The seed, the folds and the results of a search. It keeps no file until it is opened."""

    def __init__(self, seed: int, folds: list[tuple[Any, Any]]) -> None:
        self.seed = seed
        self.folds = folds
        self._path: Path | None = None
        self._results: dict[tuple[float, ...], dict[int, Result]] = defaultdict(dict)

    def open(self, path: str | os.PathLike[str], subject: dict[str, Any]) -> None:
        """Start a file, or take over the seed, folds and results of one on the same ``subject``."""
        self._path = path = Path(path).expanduser()
        fingerprints = {name: fingerprint(part) for name, part in subject.items()}
        content = path.read_bytes() if path.exists() else b""
        if not _OPENING.startswith(content[: len(_OPENING)]):
            raise self._refusal("is not a search journal")
        *lines, torn = content.split(b"\n")
        if lines:
            self._read(lines, fingerprints)
        if torn:
            os.truncate(path, len(content) - len(torn))
        if not lines:
            path.parent.mkdir(parents=True, exist_ok=True)
            header = {"version": VERSION, "fingerprints": fingerprints, "seed": self.seed}
            folds = [[np.asarray(rows).tolist() for rows in fold] for fold in self.folds]
            self._write({**_FORMAT, **header, "folds": folds})

    def results_at(self, point: tuple[float, ...]) -> dict[int, Result]:
        """Return, by fold, the results that an earlier run left for a candidate."""
        return dict(self._results.get(point, {}))

    def append(
        self, point: tuple[float, ...], params: dict[str, Any], fold: int, result: Result
    ) -> None:
        """Record a finished fit. ``params`` are there for human readers."""
        if _MACHINE_FAULT.search(result["fit_error"] or ""):
            return
        shown = {name: repr(value) for name, value in params.items()} if self._path else {}
        result = _map_scores(result, _to_json)
        self._write({"params": shown, "fold": fold, "result": result, "point": point})

    def _read(self, lines: list[bytes], fingerprints: dict[str, str]) -> None:
        number = 1
        try:
            header = json.loads(lines[0])
            if header["version"] != VERSION:
                problem = f"has format version {header['version']}, but {VERSION} is needed"
            elif changed := [k for k, v in fingerprints.items() if header["fingerprints"][k] != v]:
                problem = f"is from another search, which differs in its {' and '.join(changed)}"
            else:
                self.seed = header["seed"]
                self.folds = [(np.array(train), np.array(test)) for train, test in header["folds"]]
                for line in lines[1:]:
                    number += 1
                    fit = json.loads(line)
                    result = _map_scores(fit["result"], float)
                    self._results[tuple(fit["point"])][fit["fold"]] = result
                return
        except (ValueError, KeyError, TypeError):
            problem = f"is damaged at line {number}"
        raise self._refusal(problem)

    def _write(self, record: dict[str, Any]) -> None:
        if self._path is not None:
            with self._path.open("ab") as file:
                file.write(json.dumps(record).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(
            f"The journal {self._path} {problem}. It was left as it is. To start afresh, give "
            "journal another path."
        )


def _map_scores(result: Result, convert: Any) -> Result:
    def apply(scores: Any) -> Any:
        if isinstance(scores, dict):
            return {name: convert(score) for name, score in scores.items()}
        return convert(scores)

    return {key: apply(part) if key.endswith("_scores") else part for key, part in result.items()}


def _to_json(score: float) -> float | str:
    """JSON has no NaN or infinity, so those are written as text."""
    return float(score) if math.isfinite(score) else str(float(score))
