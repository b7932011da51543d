"""A JSON Lines record of finished work, from which an experiment resumes."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

Rows: TypeAlias = list[dict[str, Any]]

_OPENING = b'{"evaluation": "'


class Journal:
    """Rows by the fingerprint of the job that made them. Without a path, it keeps no file."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.rows: dict[str, Rows] = {}
        if self.path is not None:
            self._read(self.path)

    def add(self, key: str, rows: Rows) -> None:
        """Keep a job's rows. Failures stay out of the file, so that a later run tries again."""
        self.rows[key] = rows
        if self.path is not None and not any(row.get("error") for row in rows):
            with self.path.open("a") as file:
                file.write(json.dumps({"evaluation": key, "rows": rows}) + "\n")

    def _read(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        content = path.read_bytes()
        *lines, torn = content.split(b"\n")
        try:
            self.rows = {job["evaluation"]: job["rows"] for job in map(json.loads, lines)}
            is_ours = _OPENING.startswith(torn[: len(_OPENING)])
        except (ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise ValueError(
                f"The journal {path} is damaged, or is not an evaluation's. It was left as it is. "
                "Give journal another path."
            )
        if torn:
            os.truncate(path, len(content) - len(torn))
