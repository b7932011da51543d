"""JSON Lines and arrays of records, as tables."""

import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from skshill.io._names import quote
from skshill.io._table import Table, by_position, logger

_SAMPLE_RECORDS = 1000


def is_json(text: bytes) -> bool:
    return re.match(rb'(\s*//.*\n)*\s*(\[\s*)?\{\s*"', text) is not None


def json_table(path: Path, text: bytes) -> Table:
    """Return the records as a table of text, since a key's type may differ between records."""
    if re.match(rb"\s*\[", text):
        logger.info("A JSON array.")
        # Polars reads nested values as text in JSON Lines only.
        text = "\n".join(map(json.dumps, _parse(path, text, first_line=0))).encode()
        return replace(_lines_table(path, text), place=lambda row: f"record {row:,}")
    logger.info("JSON Lines.")
    return _lines_table(path, text)


def _lines_table(path: Path, text: bytes) -> Table:
    def lines() -> Iterator[tuple[int, bytes]]:
        return ((number, line) for number, line in enumerate(io.BytesIO(text)) if line.strip())

    def records() -> Iterator[Any]:
        return (_parse(path, line, number) for number, line in lines())

    schema = _schema(path, islice(records(), _SAMPLE_RECORDS))
    return Table(
        path,
        by_position(pl.scan_ndjson(text, schema=schema)),
        list(schema),
        place=lambda row: f"line {deque(islice(lines(), row), maxlen=1)[0][0]}",
        diagnose=lambda: _schema(path, records()),
    )


def _parse(path: Path, text: bytes, first_line: int) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise json.JSONDecodeError(
            f"{constant} is no value", text.decode(), text.find(constant.encode())
        )

    try:
        return json.loads(text.rstrip(), parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {first_line + error.lineno - 1}: it is not valid JSON ({error.msg}). "
            "The file must have one record on each line, or be one array of records."
        ) from None


def _schema(path: Path, records: Iterable[Any]) -> dict[str, type[pl.String]]:
    keys: dict[str, Any] = {}
    for record in records:
        if not isinstance(record, dict):
            raise ValueError(f"{path}: {quote(json.dumps(record))} is not a record with keys.")
        keys |= record
    return dict.fromkeys(keys, pl.String)
