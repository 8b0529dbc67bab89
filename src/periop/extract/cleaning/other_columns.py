"""Columns of cases and patients that are not numbers: keys, words, classes and times."""

import re

import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.raw_table import RawTable
from periop.extract.cleaning.sex import SEXES, sex_coding, to_sex
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.times import end_of_day, to_times
from periop.extract.parsing.values import (
    ROUNDED,
    asa_classes,
    is_unknown,
    map_text,
    to_boolean,
    to_identifier,
    to_text,
)
from periop.extract.quality import Quality
from periop.extract.terms.words import ALIVE, DIED

_GARBLED = re.compile(r"[\x80-\u017f]+")  # another script, read as Windows-1252
_DIED = dict.fromkeys(DIED, True) | dict.fromkeys(ALIVE, False)


def _is_no_answer(text: str) -> bool:
    """In a column of classes or of yes and no: `Unknown`, or a number that is neither."""
    number = parse_number(text)
    return is_unknown(text) or bool(number and not number.unit and not 1 <= number.value <= 6)


def _one_spelling(text: pl.Series) -> pl.Series:
    """Levels that differ only in letter case take their commonest spelling."""
    if len(text) < 2 or (levels := text.unique()).str.to_lowercase().n_unique() == len(levels):
        return text
    counts = (
        text.drop_nulls()
        .alias("level")
        .value_counts()
        .sort("count", "level", descending=[True, False])
    )
    commonest = counts.select(pl.col("level").first().over(pl.col("level").str.to_lowercase()))
    return text.replace(counts["level"], commonest["level"])


def read_identifier(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    identifiers = to_identifier(column)
    if (rounded := identifiers.str.contains(ROUNDED)).any():
        raise table.refuse(column.name, rounded, "has lost digits.", "Export it as text.")
    return identifiers


def read_text(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    return _one_spelling(to_text(column))


def read_sex(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    if (coding := sex_coding(column, table.options)) is None:
        raise table.refuse(
            "sex", map_text(column, lambda text: text.lower() in ("m", "m."), pl.Boolean),
            "could be male or female, given the other letters of its column.",
            "Write female and male.", "terminology: {sex: {female: [LETTER], male: [LETTER]}}",
        )  # fmt: skip
    if len(coding) > 1 and all(_GARBLED.fullmatch(level) for level in coding.values()):
        raise table.refuse(
            "sex", column.is_not_null(), "seems to be in another encoding.",
            "Save the file as CSV UTF-8.", "encoding: NAME  # such as gbk or windows-1251",
        )  # fmt: skip
    if coding.get("m") == "female":
        table.learned.sex["female"] = ["m"]
    if coding.get("m") == "female" or "sex" in table.options.terminology:
        table.coded.setdefault("sex", to_text(column))
    sex = to_sex(column, coding)
    if not set(coding.values()) <= set(SEXES):
        table.count(
            "sex", "neither female nor male", "kept", (~sex.is_in(SEXES)).sum(),
            setting="terminology: {sex: {female: [CODE], male: [CODE]}}",
        )  # fmt: skip
    return sex


def read_asa(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    grade = asa_classes(column)
    if grade.null_count() == column.null_count():
        return grade
    no_answer = map_text(column, _is_no_answer, pl.Boolean).fill_null(True)
    if (codes := table.coded.get("asa")) is not None and codes.dtype.is_numeric():
        # Labels in other words than periop's: their codes do, if those that it reads agree.
        by_code = asa_classes(codes).set(no_answer, None)
        if (grade == codes).all() and codes.min() != 0:
            grade = grade.fill_null(by_code)
    unanswered = no_answer & to_text(column).is_not_null()
    if grade.count() or len(column) < 2 or map_text(column, is_unknown, pl.Boolean).all():
        grade = table.blank(grade, unanswered, issues.MISSING_CODE)
        unanswered = unanswered & False
    strays = grade.is_null() & ~no_answer | unanswered
    return table.without_strays(grade, strays, "not an ASA class", own)


def read_boolean(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    flags = to_boolean(column)
    if column.name == "died_in_hospital" and flags.null_count() > column.null_count():
        flags = flags.fill_null(map_text(column, lambda text: _DIED.get(text.lower()), pl.Boolean))
    if flags.null_count() == column.null_count():
        return flags
    strays = flags.is_null() & to_text(column).is_not_null()
    unknown = strays & map_text(column, _is_no_answer, pl.Boolean).fill_null(False)
    if strays.any():
        table.coded.setdefault(column.name, column)
    flags = table.blank(flags, unknown, issues.MISSING_CODE)
    return table.without_strays(flags, strays & ~unknown, "neither yes nor no", own)


def read_time(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    name, zone = column.name, table.options.timezone
    # Only the times that are compared with others need to be on one clock.
    quality = Quality()
    times = to_times(
        column, table.conventions.date_order.get(name), zone, table.table, quality,
        dated_midnights=name in table.conventions.dated_midnights,
    )  # fmt: skip
    if not own or name == "birth_date":
        quality.clocks.clear()
    table.quality.include(quality)
    if own and times.unreadable.any():
        raise table.not_periops(name, times.unreadable, "is not a time like 2021-03-04 14:30.")
    table.blank(times.values, times.unreadable, issues.NOT_A_TIME)
    if name == "birth_date" and column.dtype == pl.String:
        short = column.str.contains(r"^\s*\d\d?[-/. ]*\w{1,3}[-/. ]\d\d(?:$|\s)")
        if short.any():
            raise table.refuse(name, short, "does not say its century.", "Export four-digit years.")
    if name in ("start", "end"):
        table.count(
            name, "no time of day; taken as the start of that day", "kept", times.is_date.sum()
        )
    if name == "discharged":
        return end_of_day(times.values, times.is_date, zone)
    return times.values
