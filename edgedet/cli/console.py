"""Results go to standard output; progress and messages go to standard error."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from edgedet.data.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_LOG_EVERY_S = 30


@cache
def _console(*, stderr: bool) -> "Console":
    """Made on first use, since most commands print only plain lines."""
    from rich.console import Console

    # Markup stays off, so that a class or a path with [brackets] is printed as it is.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(table: Any) -> None:
    """Print a table, or anything else that rich can draw."""
    _console(stderr=False).print(table)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


def say(text: str) -> None:
    """One line of a result, never broken, so that a path in it can be copied."""
    print(printable(text), flush=True)


def note(text: str, style: str | None = None) -> None:
    if style or "rich.progress" in sys.modules:  # through rich, so that it does not break a progress bar
        _console(stderr=True).print(printable(text), style=style, soft_wrap=True)
    else:
        print(printable(text), file=sys.stderr, flush=True)


def print_error(error: Exception) -> None:
    note(f"Error: {error}", "red")


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """Columns after the first `text_columns` hold figures."""
    from rich import box
    from rich.table import Column, Table

    columns = [
        Column(title, justify="left" if place < text_columns else "right", overflow="fold")
        for place, title in enumerate(titles)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(printable, row))
    show(table)


def print_json(value: Any, *, one_line: bool = False) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=None if one_line else 2, allow_nan=False), flush=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives a function to call with the share done, or None if unknown, and a status. A log gets a line now and then.

    The bar shows from the first call until the share is 1, so it covers no password prompt and disturbs no timing.
    """
    bar: Progress | None = None
    logged_at = time.monotonic()

    def update(share: float | None, status: str = "") -> None:
        nonlocal bar, logged_at
        if bar is None and share == 1:
            return
        bar = bar or _new_bar(title)
        total = None if share is None else 1
        if bar.tasks and (share == 1 or bar.tasks[0].total != total):
            bar.remove_task(bar.task_ids[0])
        if share == 1:
            bar.live.stop()
            return
        if not bar.tasks:  # a resumed run starts part of the way along, which is not speed
            bar.add_task(status, total=total, completed=share or 0)  # type: ignore[arg-type]
            bar.start()
        bar.update(bar.task_ids[0], completed=share, description=status)
        if bar.disable and time.monotonic() - logged_at > _LOG_EVERY_S:
            logged_at, left = time.monotonic(), int(bar.tasks[0].time_remaining or 0)
            amount = "" if share is None else f" {share:.0%}, {left // 60}:{left % 60:02} left"
            note(f"{title}{amount}  {status}")

    try:
        yield update
    finally:
        if bar:
            bar.live.stop()


def _new_bar(title: str) -> "Progress":
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    status, console = TextColumn("{task.description}", markup=False), _console(stderr=True)
    return Progress(
        *(TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), status),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=300,
        redirect_stdout=False,
    )
