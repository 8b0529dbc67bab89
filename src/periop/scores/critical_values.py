"""A laboratory's critical value list, as limits for single results and as a 0/1 comparator.

The built-in list holds the mean adult limits of a survey of US hospitals
(Kost GJ, JAMA 1990;263:704-7).
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from pydantic import PrivateAttr

from periop.core.errors import InputError, suggestion
from periop.core.options import StudyPath
from periop.extract.options import ReadingOptions
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.values import to_text
from periop.extract.terms.terminology import Terminology, terminology
from periop.extract.terms.units import normalize_unit
from periop.features.artifacts import ADULT_AGE
from periop.scores.base import Comparator
from periop.scores.lookups import has_decimal_commas, load_table, table_column
from periop.task.arrays import floats, microseconds, positions

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cut import Known
    from periop.task.schedules.base import Schedule

_BUILT_IN = Path(__file__).with_suffix(".csv")
_TOLERANCE = 1e-9  # a converted value that lies on a limit must not fall to either side by rounding


@dataclass(frozen=True)
class _Limit:
    value: float
    inclusive: bool

    def passed(self, sign: int, values: np.ndarray, censored: np.ndarray) -> np.ndarray:
        """`sign` is -1 for a low limit and 1 for a high one."""
        beyond, slack = sign * (values - self.value), _TOLERANCE * abs(self.value)
        return (beyond > slack) | ((beyond >= -slack) & (self.inclusive | (censored == sign)))


@dataclass(frozen=True)
class _Entry:
    low: _Limit | None
    high: _Limit | None
    only_unit: str | None  # for a test that has no conversions


@dataclass(frozen=True)
class CriticalLimits:
    """Limits by canonical test, in canonical units. The built-in list is `adults_only`."""

    entries: dict[str, _Entry]
    adults_only: bool
    unrecognized: tuple[str, ...]  # names that match only results spelled the same way

    @property
    def limits(self) -> dict[str, tuple[float | None, float | None]]:
        return {
            test: (each.low.value if each.low else None, each.high.value if each.high else None)
            for test, each in self.entries.items()
        }

    def flags(self, labs: pl.DataFrame) -> pl.Series:
        """-1 (low), 1 (high) or 0 for each cleaned result, implausible ones included."""
        test, values = positions(labs["test"], list(self.entries)), floats(labs["raw_value"])
        censored, flags = labs["censored"].to_numpy(), np.zeros(labs.height, np.int8)
        for number, entry in enumerate(self.entries.values()):
            own = np.flatnonzero(test == number)
            if entry.only_unit:
                same = labs["given_unit"].gather(own) == entry.only_unit
                own = own[same.fill_null(True).to_numpy()]
            for sign, limit in ((-1, entry.low), (1, entry.high)):
                if limit:
                    flags[own[limit.passed(sign, values[own], censored[own])]] = sign
        return pl.Series("critical", flags)


def critical_limits(
    path: Path | None = None, options: ReadingOptions | None = None
) -> CriticalLimits:
    """The built-in list, or a file of test, low, high and unit. `options` adds terminology."""
    frame, origin = load_table(path or _BUILT_IN)
    columns = [to_text(table_column(frame, origin, n)) for n in ("test", "low", "high", "unit")]
    terms, entries, comma = (
        terminology("labs", options),
        {},
        has_decimal_commas(columns[1:3], origin),
    )
    for row, (name, low, high, unit) in enumerate(zip(*columns, strict=True), 2):
        try:
            if not name:
                raise InputError("`test` is empty. Name the test, or remove the row.")
            if (test := terms.canonical(name)) in entries:
                raise InputError(f"'{name}' is listed twice. Give both limits on one row.")
            entries[test] = _entry(terms, name, low, high, normalize_unit(unit), comma)
        except InputError as error:
            raise InputError(f"{origin}, row {row}: {error}") from None
    if not entries:
        raise InputError(f"{origin} lists no test.")
    unrecognized = tuple(test for test in entries if test not in terms.terms)
    return CriticalLimits(entries, path is None, unrecognized)


def _entry(
    terms: Terminology, name: str, low: str | None, high: str | None, unit: str | None, comma: bool
) -> _Entry:
    rule, canonical_unit = terms.rule(terms.find(name), unit), terms.unit(terms.canonical(name))
    if math.isnan(rule.factor) or (canonical_unit and not unit):
        given = f"cannot be converted from '{unit}'" if unit else "needs a `unit`"
        raise InputError(f"'{name}' {given}. Give its limits in {canonical_unit or 'no unit'}.")

    def limit(column: str, sign: str, text: str | None) -> _Limit | None:
        if not text:
            return None
        number = parse_number(text.removeprefix(f"{sign}=").removeprefix(sign), comma)
        if number is None or number.censored or number.unit or not math.isfinite(number.value):
            raise InputError(f"write `{column}` like 2.8 or {sign}=2.8, not '{text}'.")
        return _Limit(number.value * rule.factor + rule.offset, text.startswith(f"{sign}="))

    lower, upper = limit("low", "<", low), limit("high", ">", high)
    if not (lower or upper) or (lower and upper and lower.value >= upper.value):
        raise InputError(f"'{name}' needs a `low`, a `high`, or a `low` under its `high`.")
    return _Entry(lower, upper, None if canonical_unit else unit)


class CriticalValues(Comparator):
    """Judges each test's latest result or, on a schedule by day, every result so far that day."""

    kind, tables = "critical_values", ("labs",)

    table: StudyPath | None = None
    _limits: CriticalLimits = PrivateAttr(init=False)

    def suits(self, extract: "Extract") -> bool:
        return not extract.names("labs").keys().isdisjoint(critical_limits().entries)

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        if "labs" not in extract.tables:
            raise InputError("The comparator critical_values needs a `labs` table.")
        limits, present = critical_limits(self.table, extract.options), extract.names("labs")
        if unknown := [test for test in limits.unrecognized if test not in present]:
            raise InputError(
                f"The critical value list names '{unknown[0]}', which is neither a known test nor "
                f"in labs. {suggestion(unknown[0], present)}"
            )
        if present.keys().isdisjoint(limits.entries):
            raise InputError(
                "No test in labs is on the critical value list. Map the tests under "
                "`terminology`, or give your own list: {critical_values: {table: list.csv}}; "
                "or go without it: `comparators: []`"
            )
        prepared = self.model_copy()
        prepared._limits = limits
        return prepared

    def definition(self) -> str:
        origin = (
            f"the list in {self.table.name}"
            if self.table
            else "the mean adult limits of a survey of US hospitals (Kost, JAMA 1990); "
            "missing for minors"
        )
        return (
            "1 if a result of that lab day, or a test's latest result before an operation, is "
            f"beyond a critical limit, else 0. The limits are {origin}."
        )

    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        """By day there is also `latest`, which changes with each further critical result."""
        labs = known.results.labs
        more = {}
        if known.schedule.by_day:
            day, critical = known.results_of_the_day(), self._limits.flags(labs).to_numpy() != 0
            so_far = np.append(0, np.cumsum(critical))
            score = so_far[day.stop] > so_far[day.first]
            times = np.append(0, microseconds(labs["known_at"])[critical])
            more["latest"] = times[so_far[day.stop]]
        else:
            latest = known.latest_results("raw_value")
            flagged = latest["row"].filter(self._limits.flags(latest) != 0)
            score = np.isin(np.arange(rows.height), flagged)
        minor = self._limits.adults_only & (known.numbers("age") < ADULT_AGE)
        return pl.DataFrame({"score": np.where(minor, np.nan, score), **more}, nan_to_null=True)
