"""Progress and messages: bars on a terminal, plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from footfall.credentials import redact

# Users' names and paths are printed as they are, never read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 15


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        console.print(f"  {record.getMessage()}", style="yellow" if is_warning else "dim")


class _RedactingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def hide_secrets_in_output() -> None:
    """In all that this process prints from now on, even libraries' logs and a last traceback."""
    sys.stdout, sys.stderr = _RedactingStream(sys.stdout), _RedactingStream(sys.stderr)


def show_our_logs() -> None:
    for name in ("footfall", "footfall_jobs"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_ConsoleHandler()], False
        logger.setLevel(logging.INFO)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the work done and the total."""
    columns = "  {task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    last_line = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=None)

        def show(done: int, total: int) -> None:
            nonlocal last_line
            bar.update(task, completed=done, total=total)
            if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info("%s: %d of %d", label, done, total)

        yield show


def plain_table(first_heading: str, *number_headings: str) -> Table:
    table = Table(first_heading, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in number_headings:
        table.add_column(heading, justify="right")
    return table


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
