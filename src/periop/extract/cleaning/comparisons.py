"""What a column looks like to a comparison that was written with the file in mind."""

import polars as pl

from periop.extract.cleaning.sex import SEXES, sex_coding
from periop.extract.options import ReadingOptions
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import is_textual, to_boolean, to_text
from periop.extract.terms.words import PLAIN_ANSWERS


def as_compared(
    column: pl.Series, coded: pl.Series | None, sign: str, literals: list[float | str]
) -> tuple[pl.Series, dict[str, str]]:
    """The values that a comparison should see, and new spellings for its words.

    Args:
        column: The typed column.
        coded: Its values as the file coded them, where they differ.
        sign: One of >=, <, >, <= and between, with the column on the left; else "".
        literals: What it is compared with.
    """
    numbers = [each for each in literals if isinstance(each, float)]
    words = [each for each in literals if isinstance(each, str)]
    if column.name == "sex":
        if coded is not None and (numbers or not {w.lower() for w in words} <= set(SEXES)):
            return coded, {}
        # The column says `female` wherever the file said `F`.
        codings = {word: sex_coding(pl.Series([word]), ReadingOptions()) or {} for word in words}
        return column, {word: coding.get(word.lower(), word) for word, coding in codings.items()}
    seen = column
    if coded is not None and numbers and coded.dtype.is_numeric() and not column.dtype.is_numeric():
        seen = coded.set(column.is_null(), None)  # the codes behind labels, as from SPSS
    answers = to_boolean(pl.Series(words, dtype=pl.String))
    is_worded = is_textual(column.dtype) and all(word.lower() in PLAIN_ANSWERS for word in words)
    spellings = {}
    if words and (column.dtype == pl.Boolean or is_worded):  # Y, Yes and 1 are one answer
        seen = to_boolean(column).cast(pl.String)
        spellings = {w: yes for w, yes in zip(words, answers.cast(pl.String), strict=True) if yes}
    if words and is_worded:
        seen = seen.fill_null(column.cast(pl.String))  # a third answer, such as Former
    if coded is None or not column.has_nulls():
        return seen, spellings

    # What was blanked stays unknown, unless the comparison is about that very code.
    codes = to_numbers(coded)["value"]
    asked = codes.is_in(numbers)
    if numbers and column.dtype.is_numeric() and _tests_the_sign(column, sign, numbers):
        asked |= codes < numbers[0]
    if words:
        asked = to_text(coded).str.to_lowercase().is_in([word.lower() for word in words])
        asked &= to_boolean(coded).is_null()
    if not (asked := (asked & column.is_null()).fill_null(False)).any():
        return seen, spellings
    given = to_text(coded) if words else codes
    return given.zip_with(asked, seen.cast(given.dtype, strict=False)), spellings


def _tests_the_sign(column: pl.Series, sign: str, numbers: list[float]) -> bool:
    """`days_to_death >= 0` holds for every real value, so it can only be about a negative code."""
    if numbers[0] > 0 or (column < 0).any():
        return False
    if sign == "between":
        return not (column > numbers[-1]).any()
    return sign in (">=", "<") or (sign in (">", "<=") and numbers[0] < 0)
