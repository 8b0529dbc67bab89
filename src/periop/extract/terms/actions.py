"""What an action or a status beside a dose or an event says."""

import re
from functools import partial

import polars as pl

from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import map_text
from periop.extract.terms.terminology import Terminology, terminology

GIVEN, CHECKED, NOT_GIVEN, HELD, STOPPED = "given", "checked", "not_given", "held", "stopped"
UNKNOWN = "unknown"  # the entry says so itself
UNRECOGNIZED = "unrecognized"
SETTING = "terminology: {actions: {given: [WORDS], not_given: [WORDS], stopped: [WORDS]}}"

_LONGEST_PHRASE = 3  # words
_SHORTEST_PART = 3  # letters: `on` and `n` say something only alone


def actions(texts: pl.Series, options: ReadingOptions) -> pl.Series:
    """Each text as one of the names in actions.yaml, or UNRECOGNIZED; null where it is blank."""
    return map_text(texts, partial(_action, terminology("actions", options)))


def _action(terms: Terminology, text: str) -> str:
    if text.startswith("-"):  # -1 is not 1
        return UNRECOGNIZED
    if (whole := terms.find(text.removesuffix(".0"))) in terms.terms:
        return whole
    words, found = re.findall(r"[^\W_]+", text.casefold()), set()
    while words:
        for length in range(min(_LONGEST_PHRASE, len(words)), 0, -1):
            phrase = " ".join(words[:length])
            telling = len(phrase) >= _SHORTEST_PART or phrase == "no"
            if telling and (name := terms.find(phrase)) in terms.terms:
                found.add(name)
                break
        words = words[length:]
    # `Stopped: no longer needed` is a stop, and `Not stopped` is a phrase of its own.
    order: tuple[str, ...] = (STOPPED, HELD, NOT_GIVEN, UNKNOWN, CHECKED, GIVEN)
    if re.match(r"(?i)not?\b|cancel", text) or re.search(r"(?i)\berror\b", text):
        order = (UNKNOWN, NOT_GIVEN)
    return next((name for name in order if name in found), UNRECOGNIZED)
