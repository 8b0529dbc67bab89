"""One thing that a reader may need to be warned of."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Check(NamedTuple):
    lead: str
    test: Callable[[Any, str], str | None]  # an outcome's statistics and a model: what is wrong
    why: str
    grave: bool = False  # shown before any result
