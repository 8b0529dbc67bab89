"""The terminal: tables as text, and on standard error notes and, for a person, progress bars."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.table import Table

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    yield from track(
        items, description, total, console=console, transient=True, disable=not console.is_terminal
    )


def as_plain_text(table: Table, width: int) -> str:
    plain = Console(markup=False, emoji=False, highlight=False, color_system=None, width=width)
    with plain.capture() as captured:
        plain.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def note(message: str) -> None:
    console.print(message)


def working(description: str) -> AbstractContextManager[object]:
    """A spinner, for a step whose length is not known."""
    return console.status(description) if console.is_terminal else nullcontext()
