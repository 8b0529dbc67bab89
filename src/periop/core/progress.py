"""What a person sees on standard error: notes, and progress measured as the work goes."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
LOG_EVERY_SECONDS = 30.0


@dataclass(eq=False)
class Meter:
    """How far some work is. The time left comes from the items that have finished.

    Args:
        description: What is being done.
        total: How many items there are, if that is known.
        at_once: How many of them run side by side.
    """

    description: str
    total: int | None = None
    at_once: int = 1
    done: int = 0
    detail: str = ""
    started: float = field(default_factory=time.monotonic)
    expected_seconds: float = 0.0

    def advance(self) -> None:
        self.done += 1
        rounds, all_rounds = (math.ceil(n / self.at_once) for n in (self.done, self.total or 0))
        self.expected_seconds = (time.monotonic() - self.started) * all_rounds / rounds

    def __str__(self) -> str:
        spent = time.monotonic() - self.started
        parts = [f"{self.done:,} of {self.total:,} done"] if self.total else []
        parts += [self.detail] if self.detail else []
        parts.append(f"{_length(spent)} so far")
        if self.expected_seconds >= spent + 1:
            parts.append(f"about {_length(self.expected_seconds - spent)} left")
        return f"{self.description}: {', '.join(parts)}"

    def __rich__(self) -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(self.total, self.done, width=20), Text(str(self)))
        return row


_meters: list[Meter] = []


@contextmanager
def working(description: str, total: int | None = None, at_once: int = 1) -> Iterator[Meter]:
    """Show a `Meter`: as a live line on a terminal, and as a line now and then in a log."""
    meter, finished = Meter(description, total, at_once), threading.Event()

    def log() -> None:
        # The lines thin out, so that a night's run does not fill the log.
        while not finished.wait(max(LOG_EVERY_SECONDS, (time.monotonic() - meter.started) / 10)):
            note(str(meter))

    _meters.append(meter)
    try:
        if console.is_terminal:
            with Live(meter, console=console, transient=True):
                yield meter
        else:
            threading.Thread(target=log, daemon=True).start()
            yield meter
    finally:
        finished.set()
        _meters.remove(meter)


def tracked(
    items: Iterable[Item], description: str, total: int | None = None, at_once: int = 1
) -> Iterator[Item]:
    """The items, counted on a `Meter` as each is dealt with."""
    with working(description, len(items) if isinstance(items, Sized) else total, at_once) as meter:
        for item in items:
            yield item
            meter.advance()


def now_at(detail: str) -> None:
    """Say where a long item is, such as at which trial of a search."""
    for meter in _meters[-1:]:
        meter.detail = detail


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def note(message: str) -> None:
    console.print(message)
