"""Dates and times as people and systems write them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from periop.core.problems import Problem
from periop.extract.options import DateOrder
from periop.extract.parsing.values import as_string, look_up
from periop.extract.quality import Quality
from periop.extract.records import TIME
from periop.extract.terms.words import MISSING, UNKNOWN

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_CLOCK = (
    r"(?:(?:t|,? +|:| at )(?<hour>\d{1,2})[:.]?(?<minute>\d\d)"
    r"(?:[:.](?<second>\d\d)(?:[.,:](?<fraction>\d+))?)? ?(?<half>[ap])?(?:\.?m\.?)?)?"
)
_OFFSET = (
    r" ?(?<zone>z|utc|gmt)? ?(?:(?<sign>[-+])(?<hours>[01]?\d):?(?<minutes>[0-5]\d)?)?"
    r"(?: ?[\[(]?(?<named>[a-z]{3,5}|[a-z]+/[a-z_/]+)[\])]?)?$"
)
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_SPELLED = (
    rf"{_WEEKDAY}(?<a>\d{{1,4}}|{MONTH_NAME})(?:st|nd|rd|th)?(?:\. |[-/. ])"
    rf"(?<b>\d{{1,2}}|{MONTH_NAME})"
    rf"(?:st|nd|rd|th)?(?:[,.] |[-/. ])(?<c>\d{{1,4}}){_CLOCK}{_OFFSET}"
)
_COMPACT = (
    r"^(?<a>(?:19|2\d)\d\d)(?<b>\d\d)(?<c>\d\d)(?:[t ]?(?<hour>\d\d)(?<minute>\d\d)"
    rf"(?:(?<second>\d\d)(?:\.(?<fraction>\d+))?)?(?<half>[ap]m)?)?(?:\.0)?{_OFFSET}"
)
# How MySQL and SAP write no date, and how Excel shows a zero as one.
_ZERO_DATE = r"^(?:00[0 ./:-]{6,}|1900-01-00|(?:0?0[/.]0?1|0?1/0?0)[/.]1900)(?: 0?0:00(?::00)?)?$"
_ISO_FORMATS = {19: "%Y-%m-%d?%H:%M:%S", 16: "%Y-%m-%d?%H:%M", 26: "%Y-%m-%d?%H:%M:%S%.f"}
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"
_ISO_INSTANT = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(?:\.\d{1,6})?(?:Z|[-+][01]\d:\d\d)$"
_LOCAL_MIDNIGHT = r"T00:00:00[.0]*[-+]"
_MAY_BE_MIDNIGHT = (
    r"(?i)(?:[\st,]|\d{4}:|\pL\d\d:)(?:(?:0?0|24)[:.]?00|12[:.]?00[:.0 ]*a)"
    r"|\d{6}00|:\d\d[.\d]* ?(?:[-+]|\pL{3}|z)"
)
SERIAL_DAYS = (20_000, 73_050)  # 1954 to 2099; smaller numbers are more likely minutes or seconds
_EPOCH_SECONDS = (1e9, 4e9)
_YEARS = (1850, 2400)  # outside lie placeholders such as 9999-12-31; shifted dates stay inside
_BIRTH_YEARS = (1801, 2400)  # a birth moved back 300 years masks an age over 89
# The day zero of Excel, Access and SQL Server, which stands for no date.
_ZERO_DAYS = [(1899, 12, 30), (1899, 12, 31), (1900, 1, 1), (1901, 1, 1), (1904, 1, 1)]
# Those of SAS and Unix, and the usual "not yet". A birth or a made-up origin may fall on them.
_LATER_ZERO_DAYS = [(1960, 1, 1), (1970, 1, 1), (2099, 12, 31)]
_MAY_BE_OPEN = ("died", "followed_until", "discharged", "reported", "stop")
_CENTURY_PIVOT = 69
_FEWEST_OF_A_NAME = 5
_FEWEST_IN_A_PILE, _PILE = 20, 5  # midnights, and their ratio to the next commonest time of day


@dataclass(frozen=True)
class Times:
    values: pl.Series  # UTC where an offset or a time zone was given
    is_date: pl.Series  # no time of day was given
    unreadable: pl.Series


def order_evidence(column: pl.Expr) -> dict[str, pl.Expr]:
    """Which values settle the order of day and month, and which depend on it."""
    parts = column.str.extract_groups(r"^\s*(?:\pL+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d+)")
    first, second, third = (parts.struct[n].cast(pl.Int32, strict=False) for n in range(3))
    return {
        "day_first": first.is_between(13, 31) & (second <= 12),
        "month_first": second.is_between(13, 31) & (first <= 12),
        "doubtful order": first.is_between(1, 12) & second.is_between(1, 12) & (first != second),
        "short year": third < 100,
    }


def _zone_offsets(timezone: str | None) -> dict[str, int]:
    """The minutes from UTC of the names that a time zone goes by, such as GMT and BST."""
    if timezone is None:
        return {}
    seasons = [datetime(2020, month, 15, tzinfo=ZoneInfo(timezone)) for month in (1, 7)]
    return {
        str(day.tzname()).lower(): (day.utcoffset() or timedelta()) // timedelta(minutes=1)
        for day in seasons
    }


def _from_text(text: pl.Series, order: DateOrder | None, timezone: str | None) -> pl.DataFrame:
    """clock (as written), offset (minutes, null if none), is_date, blank and strange_zone."""
    tidy = pl.first().str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    # SAS writes 04MAR2021.
    tidy = tidy.str.replace_all(r"\s+", " ").str.replace(r"^(\d\d?)([a-z]{3})(\d\d)", "$1-$2-$3")
    parts = (
        text.to_frame()
        .lazy()
        .select(text=tidy)
        .with_columns(
            spelled=pl.col("text").str.extract_groups(_SPELLED),
            compact=pl.col("text").str.extract_groups(_COMPACT),
        )
    )
    spelled, compact = pl.col("spelled"), pl.col("compact")
    parts = parts.select(
        "text", parts=pl.when(spelled.struct["a"].is_null()).then(compact).otherwise(spelled)
    ).unnest("parts")

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def named_month(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)

    a, b, c = number("a"), pl.coalesce(number("b"), named_month("b")), number("c")
    long_first = pl.col("a").str.contains(r"^\d{4}$")
    all_digits = a.is_not_null() & number("b").is_not_null()
    year_first = long_first | (all_digits & (c < 100) & (order == "year_first"))
    month_first = ~year_first & (a.is_null() | (all_digits & (order == "month_first")))
    year: pl.Expr = (
        pl.when(year_first).then(a).when(pl.col("c").str.len_bytes().is_in([2, 4])).then(c)
    )
    year += pl.when(year >= 100).then(0).when(year >= _CENTURY_PIVOT).then(1900).otherwise(2000)
    month = pl.when(month_first).then(pl.coalesce(a, named_month("a"))).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    half = pl.col("half").str.head(1)
    hour = number("hour").fill_null(0)
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    )
    minute, second = number("minute").fill_null(0), number("second").fill_null(0)
    seconds = hour * 3600 + minute * 60 + second
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    written = pl.when((seconds <= 86400) & (minute < 60) & (second <= 60)).then(
        date.cast(TIME) + pl.duration(microseconds=seconds * 1_000_000 + fraction.fill_null(0))
    )
    offset = (number("hours") * 60 + number("minutes").fill_null(0)) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    plain = pl.col("text").str.replace(",", ".").cast(pl.Float64, strict=False)
    plain = pl.when(written.is_null()).then(plain)
    serial = pl.when(plain.is_between(*SERIAL_DAYS)).then(plain)
    epoch = pl.coalesce(
        pl.when((plain / scale).is_between(*_EPOCH_SECONDS)).then(plain * (1000 // scale))
        for scale in (1, 1000)
    )
    named = pl.col("named")
    utc = pl.col("zone").is_not_null() | (epoch > 0)
    by_name = named.replace_strict(_zone_offsets(timezone), default=None, return_dtype=pl.Int64)
    offset = pl.coalesce(offset, pl.when(utc).then(0), by_name)
    strange = named.is_not_null() & offset.is_null() & named.ne_missing((timezone or "").lower())
    written = pl.when(~strange).then(written)
    return parts.select(
        strange_zone=pl.when(strange & pl.col("hour").is_not_null()).then(named.str.to_uppercase()),
        clock=pl.coalesce(
            written,
            pl.lit(datetime(1899, 12, 30)) + pl.duration(seconds=(serial * 86400).round()),
            pl.lit(datetime(1970, 1, 1)) + pl.duration(milliseconds=epoch.round()),
        ).cast(TIME),
        offset=offset,
        is_date=pl.coalesce(serial % 1 == 0, pl.col("hour").is_null() & epoch.is_null()),
        blank=pl.col("text").fill_null("").is_in([*MISSING, *UNKNOWN, "none"])
        | pl.col("text").str.contains(_ZERO_DATE),
    ).collect()


def _plain_iso(text: pl.Series) -> pl.Series | None:
    """The whole column at once, if it is all in one ISO form: dates, clock times or instants."""
    given = text.drop_nulls() if text.has_nulls() else text
    first = given[0] if len(given) else ""
    form = _ISO_FORMATS.get(len(first))
    if first[4:5] != "-" or first[10:11] not in "T ":
        return None
    if len(first) == len("2021-03-04") and given.str.contains(_ISO_DATE).all():
        clock = text.str.to_date("%Y-%m-%d", strict=False)
    elif form:
        clock = text.str.to_datetime(form.replace("?", first[10]), time_unit="us", strict=False)
    # Local midnights with their offsets may be dates, which UTC would hide.
    elif given.str.contains(_ISO_INSTANT).all() and not given.str.contains(_LOCAL_MIDNIGHT).any():
        clock = text.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
    else:
        return None
    return clock if clock.null_count() == text.null_count() else None


def to_utc(clock: pl.Series, timezone: str | None) -> pl.Series:
    """A repeated hour is taken as the first; a skipped one as if the clocks had not yet moved."""
    if timezone is None:
        return clock
    hour = timedelta(hours=1)
    zoned = clock.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
    if zoned.null_count() > clock.null_count():
        before = (clock - hour).dt.replace_time_zone(
            timezone, ambiguous="earliest", non_existent="null"
        )
        zoned = zoned.fill_null(before + hour)
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def to_local(utc: pl.Series, timezone: str | None) -> pl.Series:
    if timezone is None:
        return utc
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone).dt.replace_time_zone(None)


def is_midnight(utc: pl.Series, timezone: str | None) -> pl.Series:
    local = to_local(utc, timezone)
    return (local == local.dt.truncate("1d")).fill_null(False)


def end_of_day(utc: pl.Series, where: pl.Series, timezone: str | None) -> pl.Series:
    """Move the chosen times to the last microsecond of their local day."""
    if not where.any():
        return utc
    midnight = to_local(utc, timezone).dt.truncate("1d") + timedelta(days=1)
    return (to_utc(midnight, timezone) - timedelta(microseconds=1)).zip_with(where, utc)


def _as_written(
    series: pl.Series, order: DateOrder | None, timezone: str | None
) -> dict[str, pl.Series]:
    """clock, is_date and unreadable; and offset and strange_zone, where there can be any."""
    no = pl.Series([False]).new_from_index(0, len(series))
    if not series.count():
        series = pl.Series(series.name).clear(len(series))
    elif series.dtype not in (pl.Datetime, pl.Date):
        text = as_string(series)
        series = text if (iso := _plain_iso(text)) is None else iso
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        clock = series.dt.replace_time_zone(None).cast(TIME)
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(TIME)
        offset = (clock - utc).dt.total_minutes()
        return {"clock": clock, "offset": offset, "is_date": no, "unreadable": no}
    if series.dtype in (pl.Datetime, pl.Date, pl.Null):
        is_date = ~no if series.dtype == pl.Date else no
        return {"clock": series.cast(TIME), "is_date": is_date, "unreadable": no}
    values = series.unique()
    parsed = _from_text(values, order, timezone)[look_up(series, values)].to_dict()
    return parsed | {"unreadable": parsed["clock"].is_null() & ~parsed["blank"]}


def _placeholders(clock: pl.Series, table: str, name: str) -> pl.Series | None:
    """Which times stand for none, if any does."""
    years = _BIRTH_YEARS if name == "birth_date" else _YEARS
    first, last = (int((year - 1970) * 365.25 * 86400e6) for year in years)
    days = _ZERO_DAYS + _LATER_ZERO_DAYS * (name in _MAY_BE_OPEN or table == "diagnoses")
    zeros = [(datetime(*day) - datetime(1970, 1, 1)) // timedelta(microseconds=1) for day in days]
    ticks = clock.to_physical()
    low, high = ticks.min(), ticks.max()
    if not isinstance(low, int) or not isinstance(high, int):
        return None
    if first <= low <= high <= last and not any(low <= zero <= high for zero in zeros):
        return None
    return (~ticks.is_between(first, last) | ticks.is_in(zeros)).fill_null(False)


def _at_midnight(read: dict[str, pl.Series], timezone: str | None) -> tuple[pl.Series, pl.Series]:
    """Which times are midnight, as written or on the local clock; and the day of each."""
    clock = read["clock"]
    written = is_midnight(clock, None)
    if timezone is None or "offset" not in read:
        return written, clock
    local = to_local(_shifted(clock, read["offset"]), timezone)
    locally = is_midnight(local, None) & ~written
    return written | locally, local.zip_with(locally, clock)


def _shifted(clock: pl.Series, offset: pl.Series) -> pl.Series:
    return (clock.to_physical() - offset * 60_000_000).cast(TIME)


def midnights_are_dates(sample: pl.Series, order: DateOrder | None, timezone: str | None) -> bool:
    """Whether a column's midnights are dates that an export gave a time of day.

    They are when it has no other time, or when they far outnumber any other time of day, as
    where one laboratory of several reports dates alone.
    """
    if sample.dtype == pl.String:  # most columns are spared a second reading
        most = sample.str.contains(_MAY_BE_MIDNIGHT).sum()
        if not most or most < min(_FEWEST_IN_A_PILE, sample.str.contains(":").sum()):
            return False
    read = _as_written(sample, order, timezone)
    timed = read["clock"].is_not_null() & ~read["is_date"]
    midnight = _at_midnight(read, timezone)[0] & timed
    if not (count := int(midnight.sum())) or count == timed.sum():
        return bool(count)
    commonest = read["clock"].filter(timed & ~midnight).dt.time().unique_counts().max()
    return bool(count >= _FEWEST_IN_A_PILE and count > _PILE * commonest)  # type: ignore[operator]


def names_at_midnight(
    sample: pl.Series, names: pl.Series, order: DateOrder | None, timezone: str | None
) -> set[str]:
    """The tests, say, that have several results and all at midnight, among timed ones."""
    is_text = sample.dtype == pl.String
    if is_text and sample.str.contains(_MAY_BE_MIDNIGHT).sum() < _FEWEST_OF_A_NAME:
        return set()
    midnight = _at_midnight(_as_written(sample, order, timezone), timezone)[0]
    rows = pl.DataFrame({"name": as_string(names), "midnight": midnight}).filter(
        sample.is_not_null()
    )
    dated = rows.group_by("name").agg(pl.col("midnight").all() & (pl.len() >= _FEWEST_OF_A_NAME))
    return set(dated.filter("midnight")["name"].drop_nulls())


def to_times(
    series: pl.Series,
    order: DateOrder | None,
    timezone: str | None,
    table: str,
    quality: Quality,
    *,
    dated_midnights: bool | pl.Series = False,
) -> Times:
    """Read any column as times. In the rows of `dated_midnights`, a midnight is a date."""
    name, read = series.name, _as_written(series, order, timezone)
    clock, offset, is_date = read["clock"], read.get("offset"), read["is_date"]
    unreadable = read["unreadable"]
    if (zones := read.get("strange_zone")) is not None and zones.count():
        quality.stops.append(_strange_zone(table, name, min(zones.drop_nulls()), timezone))
        unreadable &= zones.is_null()
    if (placeholder := _placeholders(clock, table, name)) is not None:
        values = series.filter(placeholder)
        quality.count(table, name, "a placeholder date", "missing", len(values), values=values)
        clock = clock.set(placeholder, None)
    if dated_midnights is not False:
        midnight, day = _at_midnight(read | {"clock": clock}, timezone)
        midnight &= dated_midnights
        clock = day.zip_with(midnight, clock)
        is_date = is_date | midnight
        offset = None if offset is None else offset.set(midnight, None)

    present = clock.is_not_null()
    timed = present & ~is_date
    local = timed if offset is None else timed & offset.is_null()
    values = to_utc(clock, timezone)
    if timezone:
        zoned = clock.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
        doubtful = (zoned.is_null() & local).sum()
        quality.count(table, name, "in an hour that the clocks repeat or skip", "kept", doubtful)
    else:
        for has_offset, rows in ((False, local), (True, timed & ~local)):
            if rows.any():
                quality.clocks[f"{table}.{name}", has_offset] += int(rows.sum())
    if offset is not None:
        values = _shifted(clock, offset).zip_with(offset.is_not_null(), values)
    return Times(values.alias(name), is_date & present, unreadable)


def _strange_zone(table: str, column: str, zone: str, timezone: str | None) -> Problem:
    """Such a name is not looked up, since CST and IST each stand for several zones."""
    whose = f"is not a name of {timezone}" if timezone else "may name several time zones"
    return Problem(
        table,
        column,
        f"{table}: times in '{column}' end in {zone}, which {whose}.",
        fix="Write offsets, such as +01:00, in its place.",
        setting="timezone: Europe/London  # or wherever the clocks hang",
    )
