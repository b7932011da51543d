"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(total: int | None, *, show: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Give a function that shows the latest record of a search's history, on standard error."""
    if not show:
        yield lambda record: None
        return
    columns = BarColumn(), MofNCompleteColumn(), "candidates", TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, "{task.description}", console=console, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda record: bar.update(
            task,
            completed=record["n_candidates"],
            description=f"iteration {record['iteration']}, best score {record['best_score']:.4g}",
        )
