"""A progress bar on standard error, or in a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Bar = Callable[[str, float], None]
"""Told the stage, and the share that is done."""


@contextmanager
def bar(is_shown: bool) -> Iterator[Bar]:
    if not is_shown:
        yield lambda _stage, _done: None
        return
    columns = (
        TextColumn("{task.description:<30}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
    )
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=1)
        yield lambda stage, done: progress.update(task, description=stage, completed=done)
