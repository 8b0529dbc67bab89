"""The decimal mark, the order of day and month, and the precision of times, by whole columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from periop.core.errors import InputError
from periop.core.problems import Problem, ProblemError, collected, raise_all
from periop.extract.columns import FILE, ROW
from periop.extract.options import DateOrder, ReadingOptions
from periop.extract.parsing.codes import CodeStyle
from periop.extract.parsing.numerals import mark_evidence
from periop.extract.parsing.times import (
    SERIAL_DAYS,
    midnights_are_dates,
    names_at_midnight,
    order_evidence,
)
from periop.extract.parsing.values import as_string, is_textual

_SAMPLE = 100_000  # times, spread over the column, by which its precision is judged
_YEAR_FIRST = "Write dates like 2021-03-04."
_DAY_AND_MONTH = r"^\s*(?:\pL+,? )?\d\d?[-/. ]+\d\d?[-/. ]+\d"


@dataclass(frozen=True)
class Conventions:
    decimal_comma: set[str] = field(default_factory=set)
    date_order: dict[str, DateOrder | None] = field(default_factory=dict)
    dated_midnights: set[str] = field(default_factory=set)  # columns whose midnights are dates
    dated_names: dict[str, set[str]] = field(default_factory=dict)  # or those of only these tests
    blank_units: dict[str, str] = field(default_factory=dict)  # what each test's blank unit is
    overnight: dict[str, str] = field(default_factory=dict)  # a time: the one whose date it took
    codes: CodeStyle = field(default_factory=CodeStyle)


def first_place(frame: pl.LazyFrame, column: str, where: pl.Expr, origin: str) -> str:
    """`labs.csv, row 7, column 'time': '03/04/21'`, for the first row that meets `where`."""
    names = frame.collect_schema().names()
    numbered = frame if ROW in names else frame.with_row_index(ROW, 1)
    row = numbered.filter(where).head(1).collect(engine="streaming").row(0, named=True)
    value = "" if row[column] is None else f": '{str(row[column])[:60]}'"
    return f"{row.get(FILE) or origin}, row {row[ROW]}, column '{column}'{value}"


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String)


def _seen(frame: pl.LazyFrame | pl.DataFrame, tests: dict[str, pl.Expr]) -> set[str]:
    """The tests that some row passes."""
    if not tests:
        return set()
    found = frame.select(**{name: test.any() for name, test in tests.items()})
    if isinstance(found, pl.LazyFrame):  # streaming is slow to start, so a request goes without
        found = found.collect(engine="streaming")
    return {name for name, seen in found.row(0, named=True).items() if seen}


def _distinct(frame: pl.LazyFrame, values: pl.Expr) -> pl.LazyFrame:
    return frame.select(values).unique().collect(engine="streaming").lazy()


def _decimal_commas(
    rows: pl.LazyFrame | pl.DataFrame, columns: list[str], options: ReadingOptions, origin: str
) -> set[str]:
    commas = _seen(
        rows, {column: _text(column).str.contains(",", literal=True) for column in columns}
    )
    if not commas and options.decimal != "comma":
        return set()
    frame = rows.lazy()
    evidence = {
        column: _seen(_distinct(frame, _text(column)), mark_evidence(pl.col(column)))
        for column in columns
    }
    elsewhere = set().union(*evidence.values()) & {"point", "comma"}
    chosen, doubted = set(), []
    for column, seen in evidence.items():
        marks = seen & {"point", "comma"}
        doubts = sorted(seen - marks)
        if len(marks) != 1 and options.decimal:
            marks = {options.decimal}
        elif not marks and doubts == ["doubtful point"] and "comma" not in elsewhere:
            marks = {"point"}
        elif not marks and doubts == ["doubtful comma"] and elsewhere == {"comma"}:
            marks = {"comma"}
        if doubts and len(marks) != 1:
            place = first_place(frame, column, mark_evidence(_text(column))[doubts[0]], origin)
            doubted.append(
                Problem(
                    "",
                    column,
                    f"{place} is ambiguous: its mark could be a decimal or a thousands separator.",
                    fix="Write every number with a decimal point and no other mark.",
                    setting="decimal: comma  # or decimal: point",
                )
            )
        if marks == {"comma"}:
            chosen.add(column)
    raise_all(doubted)
    return chosen


def _half_converted(frame: pl.LazyFrame, column: str) -> bool:
    """A spreadsheet that expects the other order converts the dates it can, and leaves the rest."""
    converted = _distinct(frame, _text(column).str.extract(r"^(\d{4}-\d\d-\d\d)"))
    days = converted.drop_nulls().collect()[column].str.tail(2)
    return len(days) >= 3 and (days <= "12").all()


def _date_order(
    frame: pl.LazyFrame, column: str, given: DateOrder | None, origin: str
) -> DateOrder | None:
    dates = _distinct(frame, _text(column).str.extract(rf"({_DAY_AND_MONTH}\d*)"))
    seen = _seen(dates, order_evidence(pl.col(column)))
    orders = seen & {"day_first", "month_first"}

    def place(test: str) -> str:
        return first_place(frame, column, order_evidence(_text(column))[test], origin)

    def ambiguous(test: str, other: str) -> ProblemError:
        issue = f"{place(test)} is ambiguous: it could have the day or the {other} first."
        setting = f"date_order: day_first  # or date_order: {other}_first"
        return ProblemError(Problem("", column, issue, fix=_YEAR_FIRST, setting=setting))

    if given == "year_first":
        return given
    if orders and "doubtful order" not in seen and _half_converted(frame, column):
        raise InputError(
            f"{place(min(orders))} is written unlike the dates of its column that have a day up to "
            "12. A spreadsheet has probably swapped their day and month: export the data again."
        )
    if given and (against := orders - {given}):
        raise InputError(f"{place(against.pop())} does not fit date_order: {given}. Correct one.")
    if len(orders) == 2:
        raise InputError(
            f"{place('day_first')} has the day first, but {place('month_first')} has the month "
            "first. Write every date one way, best as 2021-03-04."
        )
    if given:
        return given
    if not orders and "doubtful order" in seen:
        raise ambiguous("doubtful order", "month")
    if orders == {"day_first"} and "short year" in seen:
        first, last = (pl.col(column).str.extract(end).n_unique() for end in (r"(\d+)", r"(\d+)$"))
        if dates.select(first < last).collect().item():
            raise ambiguous("short year", "year")
    return cast(DateOrder, min(orders)) if orders else None


def _spread(frame: pl.LazyFrame | pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Evenly spaced rows: all of a small table."""
    if isinstance(frame, pl.DataFrame) and len(frame) <= _SAMPLE:
        return frame
    rows = frame.lazy().select(columns)
    step = rows.select(pl.len()).collect().item() // _SAMPLE | 1
    return rows.gather_every(step).collect(engine="streaming")


def _refuse_offsets(times: pl.Series, origin: str) -> None:
    """Some minutes would pass for Excel's serial days, and the rest would be dropped."""
    if times.dtype.is_temporal() and times.dtype != pl.Duration:
        return
    numbers = as_string(times).cast(pl.Float64, strict=False)
    if not numbers.count() and times.dtype != pl.Duration:
        return
    small = numbers.filter((numbers < SERIAL_DAYS[0]) & (numbers != 0))
    if times.dtype == pl.Duration or (len(small) > times.count() / 20 and not (small == 1).all()):
        issue = f"{origin}, column '{times.name}' holds plain numbers, and is not a time."
        setting = "offsets: {unit: min, from: admitted}  # if that is what they count"
        fix = "Write times like 2021-03-04 14:30."
        raise ProblemError(Problem("", times.name, issue, fix=fix, setting=setting))


def settle(
    frame: pl.LazyFrame | pl.DataFrame,
    numbers: Sequence[str],
    times: Sequence[str],
    options: ReadingOptions,
    origin: str,
    *,
    exact_times: bool = False,
    named_by: str | None = None,
) -> Conventions:
    """Stops at each column that could be read two ways, unless its values or the study settle it.

    `exact_times` is for times that are known to be as precise as they look. `named_by` is the
    column of tests, signals or drugs, each of which may have a precision of its own.
    """
    schema = frame.collect_schema()
    times = [column for column in times if column in schema]
    numbers, texts = (
        [c for c in group if c in schema and is_textual(schema[c])] for group in (numbers, times)
    )
    problems: list[Problem] = []
    commas, orders, dated, dated_names = set(), {}, set(), {}
    with collected(problems):
        commas = _decimal_commas(frame, numbers, options, origin)
    unsettled: dict[str, list[Problem]] = {}
    for column in sorted(_seen(frame, {c: _text(c).str.contains(_DAY_AND_MONTH) for c in texts})):
        with collected(unsettled.setdefault(column, []), column=column):
            orders[column] = _date_order(frame.lazy(), column, options.date_order, origin)
    # One export writes all of a table's dates one way.
    elsewhere = {order for order in orders.values() if order}
    for column, found in unsettled.items():
        if len(elsewhere) == 1 and found and found[0].setting.endswith("month_first"):
            orders[column] = min(elsewhere)
        else:
            problems += found
    naming = [named_by] if named_by and named_by in schema else []
    sample = _spread(frame, [*times, *naming]) if times else pl.DataFrame()
    for column in times:
        with collected(problems):
            _refuse_offsets(sample[column], origin)
            order, zone = orders.get(column), options.timezone
            if not exact_times and midnights_are_dates(sample[column], order, zone):
                dated.add(column)
            elif (
                not exact_times
                and naming
                and (names := names_at_midnight(sample[column], sample[naming[0]], order, zone))
            ):
                dated_names[column] = names
    raise_all(problems)
    return Conventions(commas, orders, dated, dated_names)
