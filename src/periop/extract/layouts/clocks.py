"""A date in one column and its time of day in another."""

import re
from collections.abc import Callable
from datetime import timedelta

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.columns import CANONICAL, find_column, loose, resolve_column
from periop.extract.layouts.table import Table
from periop.extract.parsing.times import SERIAL_DAYS, to_local, to_utc
from periop.extract.parsing.values import as_string
from periop.extract.records import LONGEST_ANESTHETIC
from periop.extract.terms.meanings import meanings
from periop.extract.terms.words import MISSING, UNKNOWN

# What stands beside "date" and "time" in the headers of each of periop's columns.
_STEMS = {
    "time": ("", "collection", "collected", "collect", "sample", "specimen", "draw", "taken",
             "chart", "recorded", "admin", "administration", "given", "event", "start", "lab"),
    "reported": ("result", "report", "resulted"),
    "stop": ("end",),
    "admitted": ("admission", "admit"),
    "discharged": ("discharge",),
    "died": ("death",),
}  # fmt: skip
_FOLLOWS = {"end": "start", "stop": "time", "reported": "time"}  # and may do so past midnight
_OF_A_CASE = re.compile(
    r"(?:start|end|admi.+|discharged?|op.*|surgery|procedure|case)?(?:date|time)|dateof(?:surg|op).*"
)
_CLOCK = r"(?i)^\d\d?[:.h]\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]\.?m?\.?)?$"
_ZERO_DAY = r"^(?:1899-12-3[01]|1900-01-01|1904-01-01|1970-01-01)[ T]"
_MIDNIGHT = r"(?i)[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?am)$"
_HAS_CLOCK = r"\d:\d\d"


def is_date_or_time(header: str) -> bool:
    """Whether a column of cases may hold the date or the time of day of one of periop's times."""
    return bool(_OF_A_CASE.fullmatch(loose(header)))


def _clock_text(column: pl.Series) -> pl.Series:
    """Times of day as `08:30`, from 830, from a fraction of a day, or from a time on day zero."""
    if column.dtype == pl.Duration:
        column = column.dt.total_nanoseconds().cast(pl.Time, strict=False)
    text = as_string(column).str.strip_chars().str.replace(_ZERO_DAY, "")
    text = text.set(text.str.to_lowercase().is_in([*MISSING, *UNKNOWN]).fill_null(False), None)
    digits = text.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", "$1:$2")
    text = digits.zip_with(text.str.contains(r"^\d{1,4}$").fill_null(False), text)
    text = text.str.replace(r"^(\d\d?)(\d\d)(\d\d)$", "$1:$2:$3").str.replace(r"^(\d+)h", "$1:")
    share = text.str.extract(r"^(0\.\d{3,}|0\.\d)$").cast(pl.Float64)
    clock = ((share * 86400).round().cast(pl.Int64) * 10**9).cast(pl.Time, strict=False)
    return clock.cast(pl.String).fill_null(text).alias(column.name)


def _date_text(column: pl.Series) -> pl.Series:
    text = as_string(column).str.strip_chars().str.replace(_MIDNIGHT, "")
    text = text.str.replace(r"^((?:19|2\d)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    serial = text.cast(pl.Int32, strict=False).clip(0, SERIAL_DAYS[1] + 1)
    serial = serial.set(~serial.is_between(*SERIAL_DAYS).fill_null(True), None)
    return (serial - 25569).cast(pl.Date).cast(pl.String).fill_null(text).alias(column.name)


def _holds_clocks(table: Table, header: str, *, digits: bool) -> bool:
    """`digits` lets 830 pass, which could otherwise be a number of minutes."""
    sample = table.sample(header)
    text = _clock_text(sample) if digits else as_string(sample).str.replace(_ZERO_DAY, "")
    return 2 * text.str.contains(_CLOCK).sum() > text.count()


def _holds_dates(table: Table, header: str) -> bool:
    text = _date_text(table.sample(header))
    dates = text.str.contains(r"\w[-/. ]\w+[-/., ]+\d|\d\pL{3}\d") & ~text.str.contains(_HAS_CLOCK)
    return 2 * dates.sum() > text.count()


def _sibling(table: Table, header: str, word: str, other: str) -> str | None:
    """`Collection date` for `Collection time`, and `start_date` for `start`."""
    spelled = loose(header)
    wanted = spelled.replace(word, other) if word in spelled else spelled + other
    return find_column(wanted, [column for column in table.columns if column != header])


def _pair(table: Table, name: str, dates: dict[str, str]) -> tuple[str, str] | None:
    """The headers of a column's date and time of day. `dates` are those of earlier columns."""
    if isinstance(stated := table.options.headers(table.name).get(name), tuple):
        if table.new_data and not all(find_column(each, table.columns) for each in stated):
            return None
        date, clock = (resolve_column(each, table.columns, table.origin) for each in stated)
        return date, clock
    stems = (name.removesuffix("time"), *_STEMS.get(name, ()))
    header = table.headers.get(name)
    named = (find_column(f"{stem}time", table.columns) for stem in stems)
    free = [each for each in named if each and each not in table.headers.values()]
    if not (header or free):
        return None
    clock = header or free[0]
    if header and (after := _sibling(table, header, "date", "time")):
        is_free = after not in table.headers.values()
        if is_free and _holds_dates(table, header) and _holds_clocks(table, after, digits=True):
            return header, after
    day = _sibling(table, clock, "time", "date")
    if day and _holds_dates(table, day) and _holds_clocks(table, clock, digits=True):
        return day, clock
    taken = {*table.headers.values(), *table.used}
    free = [c for c in table.columns if re.search("date|day", loose(c)) and c not in taken]
    free = [c for c in free if not re.search("birth|death|follow|adm|disch", loose(c))]
    candidates = [dates[_FOLLOWS[name]]] if _FOLLOWS.get(name) in dates else free
    if not candidates or not _holds_clocks(table, clock, digits=False):
        return None
    if len(candidates := [each for each in candidates if _holds_dates(table, each)]) > 1 and header:
        issue = f"{table.origin}: '{header}' holds times of day, and several columns hold dates."
        setting = f"columns: {{{table.name}: {{{name}: ['{candidates[0]}', '{header}']}}}}"
        fix = "Write the date and the time in one column."
        raise ProblemError(Problem(table.name, name, issue, fix=fix, setting=setting))
    return (candidates[0], clock) if len(candidates) == 1 else None


def _text(header: str, read: Callable[[pl.Series], pl.Series]) -> pl.Expr:
    return pl.col(header).map_batches(read, pl.String, is_elementwise=True)


def join_dates_and_times(table: Table) -> dict[str, str]:
    """Give each of periop's times its date and its time of day in one column.

    Returns:
        The columns that took the date of an earlier one, each with that one. Such a time belongs
        to the next day if it would otherwise come first.
    """
    stated = any(isinstance(each, tuple) for each in table.options.headers(table.name).values())
    if not stated and not any(re.search("date|day|.time", loose(c)) for c in table.columns):
        return {}
    own = CANONICAL[table.name].values()
    pairs: dict[str, tuple[str, str]] = {}
    for name in (name for name in own if meanings(table.name)[name].kind == "time"):
        if pair := _pair(table, name, {key: date for key, (date, _) in pairs.items()}):
            pairs[name] = pair
    overnight = {
        name: _FOLLOWS[name]
        for name, (date, _) in pairs.items()
        if _FOLLOWS.get(name) in pairs and pairs[_FOLLOWS[name]][0] == date
    }
    joined = []
    for name, (date, clock) in pairs.items():
        day = _text(date, _date_text)
        both = pl.concat_str(day, _text(clock, _clock_text), separator=" ", ignore_nulls=True)
        if name in overnight:  # it has no date of its own to be known by
            both = day + " " + _text(clock, _clock_text)
        joined.append(pl.when(day.is_not_null()).then(both).alias(table.headers.get(name, name)))
    if joined:
        table.replace(
            table.frame.with_columns(joined), (c for pair in pairs.values() for c in pair)
        )
    return overnight


def past_midnight(later: pl.Series, earlier: pl.Series, timezone: str | None) -> pl.Series:
    """Times that took their date from the earlier ones, with a day more where they need it."""
    next_day = to_utc(to_local(later, timezone) + timedelta(days=1), timezone)
    is_overnight = later < earlier
    if later.name == "end":  # five minutes before the start is a slip, and no day-long anesthetic
        is_overnight &= next_day - earlier < LONGEST_ANESTHETIC
    return next_day.zip_with(is_overnight.fill_null(False), later)
