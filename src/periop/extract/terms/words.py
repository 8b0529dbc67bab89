"""The words for blank, unknown, yes, no, death and a result's status, from words.yaml."""

import re
from functools import cache

from periop.extract.terms.meanings import data_file

_WORDS: dict[str, list[str]] = data_file("words")
MISSING, UNKNOWN, TRUE, FALSE = (_WORDS[kind] for kind in ("blank", "unknown", "yes", "no"))
PLAIN_ANSWERS, DIED, ALIVE = (_WORDS[kind] for kind in ("plain_answers", "died", "alive"))


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(_WORDS[kind]))


def means(kind: str, text: str) -> bool:
    """Whether the whole text, in any letter case, fits one of the patterns of that kind."""
    return _pattern(kind).fullmatch(text.casefold()) is not None
