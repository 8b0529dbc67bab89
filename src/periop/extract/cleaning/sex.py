"""Sex, read by one coding for the whole column."""

import polars as pl

from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import levels_of, map_text
from periop.extract.terms.terminology import terminology

SEXES = ("female", "male")


def sex_coding(column: pl.Series, options: ReadingOptions) -> dict[str, str] | None:
    """What each value means, by its text in lower case. None where the letters are ambiguous.

    M is male, but beside H (hombre, homem) it is a woman (mujer, mulher). A value that is no
    word for a sex stays a level of its own.
    """
    terms = terminology("sex", options)
    texts = map_text(column, str.lower)
    coding = {text: terms.find(text) for text in levels_of(texts).to_list()}
    unread = {text for text, level in coding.items() if level not in terms.terms}
    coding |= {text: text for text in unread}
    letters = {text.rstrip("."): text for text in coding}
    m = letters.get("m")
    if m is None or m not in unread:
        return coding
    if "v" in letters and letters["v"] in unread:  # vrouw and man, or varón and mujer
        return None
    if "h" not in letters or coding[letters["h"]] != "male":
        return coding | {m: "male"}
    if "female" not in coding.values():
        return coding | {m: "female"}
    if 3 * (texts == letters["h"]).sum() < texts.replace(coding).eq("female").sum():  # a slip
        return coding | {m: "male", letters["h"]: letters["h"]}
    return None


def to_sex(column: pl.Series, coding: dict[str, str]) -> pl.Series:
    return map_text(column, lambda text: coding.get(text.lower()))
