"""Times given as a number of minutes, hours or days since a moment of the case."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.cleaning.missing_codes import is_among, stated_codes
from periop.extract.columns import CANONICAL, snake_case
from periop.extract.layouts.table import Table
from periop.extract.options import Offsets
from periop.extract.parsing.conventions import settle
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.times import to_local
from periop.extract.parsing.values import as_string
from periop.extract.records import ORIGIN, STAYS_APART, TIME, Calendar
from periop.extract.terms.meanings import meanings
from periop.extract.terms.units import normalize_unit

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}
_ANCHORS = {"admi": "admitted", "star": "start", "indu": "start", "end": "end"}
_SINCE = re.compile(
    r"(?:^|_)(from|since|after|before)_(?:(?:hospital|icu|an[a-z]*|case)_)?([a-z]+)"
)
_STEMS = {"": "time", "discharge": "discharged", "death": "died", "admission": "admitted"}
_ELAPSED = r"^(-?)(\d+):(\d\d)(?::(\d\d))?$"
CASE_TIMES = ("start", "end", "admitted", "discharged")


@lru_cache(maxsize=4096)
def _read_header(header: str) -> tuple[str, str | None, str | None] | None:
    """What is timed, the unit and the anchor of `time (min)` or `hours_since_admission`."""
    text = snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header))
    since = _SINCE.search(text)
    words = _SINCE.sub("", text).split("_")
    units = [word for word in words if normalize_unit(word) in _SECONDS]
    stem = "_".join(word for word in words if word not in (*units, "offset", "time", "in", ""))
    is_plain = since or "offset" in words or "(" in header or "time" in words
    anchor = _ANCHORS.get(since[2][:4], "") if since else None
    if since and since[1] == "before" and since[2] in ("surgery", "operation", "anesthesia"):
        anchor = "start"
    if not is_plain or not (units or since or "offset" in words) or anchor == "":
        return None
    return _STEMS.get(stem, stem), normalize_unit(units[0]) if units else None, anchor


def is_offset(header: str) -> bool:
    """Whether a header says that it holds one of the cases' times as an offset."""
    return (_read_header(header) or [None])[0] in CASE_TIMES


def _holds_offsets(table: Table, header: str) -> bool:
    sample = table.sample(header)
    if sample.dtype.is_temporal():
        return sample.dtype == pl.Duration
    text = as_string(sample)
    numbers = to_numbers(text)["value"].is_not_null() | text.str.contains(_ELAPSED)
    days = text.str.contains(r"^(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?$")
    return 2 * numbers.sum() > len(text) and not days.all()


def offset_columns(table: Table) -> dict[str, tuple[str, str, str | None]]:
    """For each of periop's times that is an offset: its header, its unit and any stated anchor."""
    stated, found = table.options.offsets, {}
    for name in CANONICAL[table.name].values():
        if meanings(table.name)[name].kind != "time" or name == "birth_date":
            continue
        own = table.headers.get(name)
        for header in [own] if own else table.columns:
            stem, unit, anchor = _read_header(header) or (None, None, None)
            unit = unit or (stated.unit if stated else None)
            if (own or stem == name) and unit and _holds_offsets(table, header):
                found[name] = header, unit, anchor or (stated.anchor if stated else None)
                break
    # A registry's `discharge (days)` is a length of stay, unless other times are offsets too.
    is_timeline = stated or table.name not in ("cases", "patients") or {"start", "end"} & {*found}
    return found if is_timeline else {}


def elapsed(table: Table, header: str, unit: str) -> pl.Expr:
    """A column of offsets as durations; `26:30` is hours and minutes."""
    comma = bool(settle(table.frame, [header], [], table.options, table.origin).decimal_comma)
    codes = stated_codes(table.options, [header])

    def read(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Duration:
            return column.cast(pl.Duration("us"))
        seconds = to_numbers(column, comma)["value"] * _SECONDS[unit]
        if seconds.null_count() > column.null_count():
            sign, *parts = as_string(column).str.extract_groups(_ELAPSED).struct.unnest()
            hours, minutes, rest = (part.cast(pl.Float64) for part in parts)
            written = hours * 3600 + minutes * 60 + rest.fill_null(0)
            seconds = seconds.fill_null(written * (1 - 2 * (sign == "-").cast(pl.Int8)))
        if "before" in header.lower():
            seconds = -seconds
        if codes:
            seconds = seconds.set(is_among(column, codes), None)
        return (seconds.clip(-3e10, 3e10) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

    return pl.col(header).map_batches(read, pl.Duration("us"), is_elementwise=True)


@dataclass(frozen=True)
class Timeline:
    """What offsets count from."""

    cases: pl.DataFrame | None = None
    calendar: Calendar = "real"
    one_clock: bool = False  # all of a patient's offsets count from one moment, whatever the stay
    on_utc: bool = False  # the cases' times came with a time zone

    def moments(self, table: Table, anchor: str | None) -> pl.Expr:
        """For each row, the moment that its offsets count from."""
        cases = self.cases
        if cases is None or self.one_clock:
            return pl.lit(ORIGIN, TIME)
        times = [name for name in CASE_TIMES if name in cases.columns]
        if anchor is None and self.calendar != "real":
            anchor = "admitted" if "admitted" in times else times[0]
        if anchor not in times:
            raise no_anchor(table.name, table.origin, anchor, times)
        if (moments := table.from_cases(cases, str(anchor))) is not None:
            return moments
        issue = (
            f"{table.origin}: times are offsets from `{anchor}`, and some patients have several, "
            "so a row could belong to any of them."
        )
        fix = "Add a column case_id or encounter_id, or give dates and times."
        raise ProblemError(Problem(table.name, "time", issue, fix=fix))

    def place(self, table: Table) -> bool:
        """Turn a table's offsets into times, and say whether it had any."""
        columns, zone = offset_columns(table), table.options.timezone
        for name, (header, unit, anchor) in columns.items():
            since, offset = self.moments(table, anchor), elapsed(table, header, unit)
            times = since + offset
            if unit == "d" and (to_numbers(table.sample(header))["value"] % 1 == 0).all():
                local = since.map_batches(
                    lambda utc: to_local(utc, zone), TIME, is_elementwise=True
                )
                times = (local + offset).dt.date()  # day 2 has no time of day
            elif zone or self.on_utc:
                times = times.dt.replace_time_zone("UTC")
            table.put(name, times, [header])
        return bool(columns)


def no_anchor(table: str, origin: str, anchor: str | None, times: list[str]) -> ProblemError:
    why = f"cases has no `{anchor}` to count them from" if anchor else "nothing says from when"
    setting = f"offsets: {{unit: min, from: {times[0] if times else 'admitted'}}}  # or your own"
    issue = f"{origin}: times are offsets, and {why}."
    return ProblemError(Problem(table, "time", issue, fix="Give dates and times.", setting=setting))


def placed_cases(
    cases: pl.DataFrame, offsets: Offsets, in_days: set[str], origin: str
) -> tuple[pl.DataFrame, Calendar, bool]:
    """Typed cases with their durations turned into times; the calendar; and `one_clock`.

    Where cases have no real time, each stay begins on a made-up day of its own.
    """
    anchor = offsets.anchor
    counted = [name for name in CASE_TIMES if cases.schema.get(name) == pl.Duration]
    real = [name for name in CASE_TIMES if cases.schema.get(name) == TIME]
    calendar: Calendar = "real"
    one_clock = anchor in counted and bool((cases[anchor] != timedelta(0)).any())
    if real and anchor not in real:
        raise no_anchor("cases", origin, anchor, real)
    if real:
        since = cases[anchor]
    else:
        stay = pl.coalesce(name for name in ("encounter_id", "case_id") if name in cases.columns)
        earlier = (stay.rank("dense").over("patient_id") - 1).cast(pl.Int64) * (not one_clock)
        since = cases.select(pl.lit(ORIGIN, TIME) + earlier * pl.lit(STAYS_APART)).to_series()
        calendar = "unordered" if since.n_unique() > 1 else "relative"
    times = {name: since + cases[name] for name in counted}
    if "discharged" in in_days:  # it is known by the end of that day
        times["discharged"] += timedelta(days=1, microseconds=-1)
    return cases.with_columns(**({anchor: since} | times)), calendar, one_clock
