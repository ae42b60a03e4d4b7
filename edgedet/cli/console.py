"""Results go to standard output; progress and messages go to standard error."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console

# Markup stays off, so that a class or a path with [brackets] is printed as it is.
out = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False)

_LOG_EVERY_S = 30


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(
            record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None, soft_wrap=True
        )


def say(text: str) -> None:
    """One line of a result, never broken, so that a path in it can be copied."""
    out.print(text, soft_wrap=True)


def print_error(error: Exception) -> None:
    messages.print(f"Error: {error}", style="red", soft_wrap=True)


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
        table.add_row(*row)
    out.print(table)


def print_json(value: Any, *, one_line: bool = False) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=None if one_line else 2, allow_nan=False), flush=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives a function to call with the share done and a short status. A log file gets a line now and then."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn(title),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.description}", markup=False),
    )
    bar = Progress(
        *columns,
        console=messages,
        transient=True,
        disable=not messages.is_terminal,
        speed_estimate_period=300,
        redirect_stdout=False,
    )
    task, logged_at = bar.add_task("", total=1), time.monotonic()

    def update(share: float, status: str = "") -> None:
        nonlocal logged_at
        if not bar.tasks[0].completed:  # a resumed run starts part of the way along, which is not speed
            bar.reset(task, completed=share)  # type: ignore[arg-type]
        bar.update(task, completed=share, description=status)
        if bar.disable and time.monotonic() - logged_at > _LOG_EVERY_S:
            logged_at, left = time.monotonic(), int(bar.tasks[0].time_remaining or 0)
            messages.print(f"{title} {share:.0%}, {left // 60}:{left % 60:02} left  {status}", soft_wrap=True)

    with bar:
        yield update
