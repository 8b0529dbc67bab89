"""The one error that users see, and helpers that word it."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The data, the study or the request is wrong. The message says where, and how to fix it.

    Example:
        >>> try:
        ...     periop.simulate(100, "extract", population="childern")
        ... except periop.InputError as error:
        ...     print(error)
        population: ...children...
    """

    @property
    def without_setting(self) -> str:
        """For a server's client, who can correct the data but not the study."""
        return str(self)


def is_full_disk(error: Exception) -> bool:
    """By its words: Polars and Arrow pass on the system's message, but not always its number."""
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return any(os.strerror(code) in str(error) for code in codes)


def full_disk() -> InputError:
    return InputError(
        "The disk is full, so no output was written. Free some space where the output, the study "
        "and temporary files are kept, and run again."
    )


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right ones."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = sorted(by_folded.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package '{error.name}'. "
            f'Install it from periop\'s folder with: pip install ".[{extra}]"'
        ) from error
