"""The drug behind a product's name."""

import re
from collections.abc import Callable


def ingredient(product: str, known: Callable[[str], str | None]) -> str | None:
    """`Phenylephrine (50/250)` is phenylephrine. `known` finds the term for a name or synonym."""
    return known(re.sub(r"\([\d./ ]+\)", "", product))
