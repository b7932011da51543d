"""A JSON Lines record of finished work, from which an experiment resumes.

Each line is one job: its fingerprint, the format's version and its rows, less any missing values.
"""

import os
from typing import Any, TypeAlias

import pandas as pd

from skshill.model_selection._lines import JsonLines

Rows: TypeAlias = list[dict[str, Any]]

VERSION = 1
_KIND, _OPENING = "an evaluation's journal", b'{"evaluation": "'


class Journal:
    """Rows by the fingerprint of the job that made them. Without a path, it keeps no file."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.rows: dict[str, Rows] = {}
        self._file = None if path is None else JsonLines(path, _KIND, _OPENING)
        if self._file is not None:
            self._file.open(self._take)

    def add(self, key: str, rows: Rows) -> None:
        """Keep a job's rows. Failures stay out of the file, so that a later run tries again."""
        self.rows[key] = rows
        if self._file is not None and not any(row.get("error") for row in rows):
            # JSON has no NaN.
            kept = [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]
            self._file.append({"evaluation": key, "version": VERSION, "rows": kept})

    def _take(self, number: int, job: Any) -> str | None:
        key, version = job["evaluation"], job["version"]
        if version != VERSION:
            return f"has format version {version} at line {number}, but {VERSION} is needed"
        self.rows[key] = [dict(row) for row in job["rows"]]
        return None
