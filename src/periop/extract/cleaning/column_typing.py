"""Types every column of a table that has one row for each case or patient."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, SupportsInt

import numpy as np
import polars as pl

from periop.core.problems import Problem, ProblemError, collected
from periop.extract import quality as issues
from periop.extract.cleaning import body
from periop.extract.cleaning.learned import Learned
from periop.extract.cleaning.missing_codes import has_no_codes, is_among, likely_codes, stated_codes
from periop.extract.cleaning.sex import SEXES, sex_coding, to_sex
from periop.extract.columns import CANONICAL, CODED, loose, visible
from periop.extract.options import AS_GIVEN, ColumnType, ReadingOptions
from periop.extract.parsing.conventions import Conventions, first_place, settle
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.numerals import finite, parse_number, to_numbers
from periop.extract.parsing.times import end_of_day, to_times
from periop.extract.parsing.values import (
    ROUNDED,
    is_textual,
    is_unknown,
    map_text,
    parse_asa,
    to_boolean,
    to_identifier,
    to_text,
)
from periop.extract.quality import Action, Quality
from periop.extract.records import TIME
from periop.extract.terms.meanings import meanings
from periop.extract.terms.units import normalize_unit

MASKED_AGES, OLDEST_SHOWN = (299, 315), 90  # some exports move a birth back by 300 years
_GARBLED = re.compile(r"[\x80-\u017f]+")  # another script, read as Windows-1252
_DIED = dict.fromkeys(("dead", "died", "death", "expired", "deceased"), True) | dict.fromkeys(
    ("alive", "survived", "living", "discharged alive"), False
)
_LARGEST = 1e30  # beyond it lie only stand-ins for "missing", whose squares overflow
_DTYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "time": TIME}


def _grades(column: pl.Series) -> pl.Series:
    return map_text(column, lambda value: parse_asa(value)[0], pl.Float64)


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


@dataclass
class Typer:
    """Types the columns of one table, and counts what it cannot read.

    A column that cannot be read at all is left empty, with its problem in `quality.stops`.
    """

    table: str
    frame: pl.DataFrame
    origin: str
    options: ReadingOptions
    quality: Quality
    headers: Mapping[str, str] = field(default_factory=dict)  # each column's name in the file
    new_data: bool = False
    exact_times: bool = False
    learned: Learned = field(default_factory=Learned)
    conventions: Conventions = field(default_factory=Conventions)
    # The values as the file coded them, where they were changed: conditions may ask for those.
    coded: dict[str, pl.Series] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)  # of columns whose unit was changed

    def count(
        self, column: str, issue: str, action: Action, rows: SupportsInt, **details: Any
    ) -> None:
        self.quality.count(self.table, column, issue, action, rows, **details)

    def blank(self, column: pl.Series, where: pl.Series, issue: str, **details: Any) -> pl.Series:
        """The column without the chosen values, which are counted."""
        if not where.any():
            return column
        where = where.fill_null(False)
        given = self.frame[column.name].filter(where)
        self.count(column.name, issue, "missing", len(given), values=given, **details)
        return column.clone().scatter(where.arg_true(), None)

    def refuse(
        self, column: str, where: pl.Series, issue: str, fix: str, setting: str = ""
    ) -> ProblemError:
        rows = self.frame.with_columns(where.alias("__wrong")).lazy()
        place = first_place(rows, column, pl.col("__wrong"), self.origin)
        count = int(where.sum())
        return ProblemError(
            Problem(self.table, column, f"{place} {issue}", count, "stops", fix, setting)
        )

    def run(self, declared: Mapping[str, ColumnType]) -> pl.DataFrame:
        own = set(CANONICAL[self.table].values())
        self.coded = {c.name.removeprefix(CODED): c for c in self.frame if c.name.startswith(CODED)}
        columns = [self._without_stated_codes(self.frame[n]) for n in visible(self.frame.columns)]
        kinds: dict[str, str] = {
            column.name: meanings(self.table)[column.name].kind if column.name in own
            else declared.get(column.name) or self._infer(column)
            for column in columns
        }  # fmt: skip
        for name in own & declared.keys():
            self._check_declared(name, declared[name])
        numbers, times = ([n for n in kinds if kinds[n] == kind] for kind in ("number", "time"))
        known = len(self.quality.stops)
        with collected(self.quality.stops):
            self.conventions = settle(
                self.frame.with_columns(columns) if self.options.missing else self.frame,
                numbers, times, self.options, self.origin, exact_times=self.exact_times,
            )  # fmt: skip
        self.quality.stops[known:] = [
            replace(each, table=self.table) for each in self.quality.stops[known:]
        ]
        unsettled = {each.column for each in self.quality.stops[known:]}
        typed = {}
        for column in columns:
            name, kind = column.name, kinds[column.name]
            if name not in unsettled:
                with collected(self.quality.stops, self.table, name):
                    typed[name] = getattr(self, kind)(column, name in own)
            if name not in typed:
                dtype = pl.Float64 if kind == "asa" else _DTYPES.get(kind, pl.String)
                typed[name] = pl.Series(name, dtype=dtype).clear(len(column))
        if "asa" in typed:
            marked = map_text(self.frame["asa"], lambda value: parse_asa(value)[1], pl.Boolean)
            typed["asa_emergency"] = typed.get("asa_emergency", marked).fill_null(marked)
        return pl.DataFrame(typed | {CODED + name: c for name, c in self.coded.items()})

    def _names(self, name: str) -> list[str]:
        return [name, self.headers.get(name, name)]

    def _without_stated_codes(self, column: pl.Series) -> pl.Series:
        meaning = meanings(self.table).get(column.name)
        if not self.options.missing or (meaning and meaning.kind == "identifier"):
            return column
        stated = stated_codes(self.options, self._names(column.name))
        where = is_among(column, stated)
        if column.name in self.coded:
            where |= is_among(self.coded[column.name], stated)
        if where.any():
            self.coded.setdefault(column.name, column)
        return self.blank(column, where, issues.MISSING_CODE)

    def _infer(self, column: pl.Series) -> ColumnType:
        if (name := loose(column.name)) in body.QUANTITIES and is_textual(column.dtype):
            typed = body.with_typed_units(name, column).count()
            if typed and 2 * (typed + to_numbers(column)["value"].count()) > column.count():
                return "number"
        return infer_type(column)

    def _check_declared(self, name: str, declared: ColumnType) -> None:
        kind = meanings(self.table)[name].kind
        read_as = kind if kind in _DTYPES else "text"
        if declared != read_as and kind != "asa":
            issue = f"types: periop reads '{name}' as {read_as}."
            setting = f"columns: {{my_{name}: {name}}}  # if yours is something else"
            self.quality.stops.append(Problem(self.table, name, issue, setting=setting))

    def _strays(self, typed: pl.Series, where: pl.Series, issue: str, own: bool) -> pl.Series:
        """Strays are counted; a column of periop's own that is mostly strays is something else."""
        if own and where.sum() > typed.count() - (where & typed.is_not_null()).sum():
            raise self._not_periops(typed.name, where, f"is {issue}, like most of its column.")
        return self.blank(typed, where, issue)

    def _not_periops(self, name: str, where: pl.Series, issue: str) -> ProblemError:
        rename = f"{{my_{name}: {name}}}"
        rename = rename if self.table == "cases" else f"{{{self.table}: {rename}}}"
        setting = f"columns: {rename}  # if it is not periop's '{name}'"
        return self.refuse(name, where, issue, "Correct or blank it.", setting)

    def identifier(self, column: pl.Series, own: bool) -> pl.Series:
        identifiers = to_identifier(column)
        if (rounded := identifiers.str.contains(ROUNDED)).any():
            raise self.refuse(column.name, rounded, "has lost digits.", "Export it as text.")
        return identifiers

    def text(self, column: pl.Series, own: bool) -> pl.Series:
        return _one_spelling(to_text(column))

    def sex(self, column: pl.Series, own: bool) -> pl.Series:
        if (coding := sex_coding(column, self.options)) is None:
            raise self.refuse(
                "sex", map_text(column, lambda text: text.lower() in ("m", "m."), pl.Boolean),
                "could be male or female, given the other letters of its column.",
                "Write female and male.", "terminology: {sex: {female: [LETTER], male: [LETTER]}}",
            )  # fmt: skip
        if len(coding) > 1 and all(_GARBLED.fullmatch(level) for level in coding.values()):
            raise self.refuse(
                "sex", column.is_not_null(), "seems to be in another encoding.",
                "Save the file as CSV UTF-8.", "encoding: NAME  # such as gbk or windows-1251",
            )  # fmt: skip
        if coding.get("m") == "female":
            self.learned.sex["female"] = ["m"]
        if coding.get("m") == "female" or "sex" in self.options.terminology:
            self.coded.setdefault("sex", to_text(column))
        sex = to_sex(column, coding)
        self.count(
            "sex", "neither female nor male", "kept", (~sex.is_in(SEXES)).sum(),
            setting="terminology: {sex: {female: [CODE], male: [CODE]}}",
        )  # fmt: skip
        return sex

    def asa(self, column: pl.Series, own: bool) -> pl.Series:
        grade = _grades(column)
        if grade.null_count() == column.null_count():
            return grade
        no_answer = map_text(column, _is_no_answer, pl.Boolean).fill_null(True)
        if (codes := self.coded.get("asa")) is not None and codes.dtype.is_numeric():
            # Labels in other words than periop's: their codes do, if those that it reads agree.
            by_code = _grades(codes).set(no_answer, None)
            if (grade == codes).all() and codes.min() != 0:
                grade = grade.fill_null(by_code)
        unanswered = no_answer & to_text(column).is_not_null()
        if grade.count() or len(column) < 2 or map_text(column, is_unknown, pl.Boolean).all():
            grade = self.blank(grade, unanswered, issues.MISSING_CODE)
            unanswered = unanswered & False
        strays = grade.is_null() & ~no_answer | unanswered
        return self._strays(grade, strays, "not an ASA class", own)

    def boolean(self, column: pl.Series, own: bool) -> pl.Series:
        flags = to_boolean(column)
        if column.name == "died_in_hospital" and flags.null_count() > column.null_count():
            flags = flags.fill_null(
                map_text(column, lambda text: _DIED.get(text.lower()), pl.Boolean)
            )
        if flags.null_count() == column.null_count():
            return flags
        strays = flags.is_null() & to_text(column).is_not_null()
        unknown = strays & map_text(column, _is_no_answer, pl.Boolean).fill_null(False)
        if strays.any():
            self.coded.setdefault(column.name, column)
        flags = self.blank(flags, unknown, issues.MISSING_CODE)
        return self._strays(flags, strays & ~unknown, "neither yes nor no", own)

    def number(self, column: pl.Series, own: bool) -> pl.Series:
        name = column.name
        quantity = loose(name) if self.table == "cases" and loose(name) in body.QUANTITIES else None
        unit = quantity and body.stated_unit(quantity, self.headers.get(name, name), self.options)
        typed = None
        if quantity and is_textual(column.dtype) and (own or unit != AS_GIVEN):
            typed = body.with_typed_units(quantity, column)
            unit = unit or body.usual_unit(quantity, column)
            column = column.cast(pl.String).set(typed.is_not_null(), None)
        value = self._plain_numbers(column, own, typed)
        if not has_no_codes(self.options, self._names(name)):
            value = self._without_likely_codes(value)
        return self._in_range(self._converted(value, typed, unit), own, unit) if quantity else value

    def _plain_numbers(self, column: pl.Series, own: bool, typed: pl.Series | None) -> pl.Series:
        name = column.name
        if column.dtype == pl.Duration:
            column = column.dt.total_microseconds() / 60e6
            self.count(name, "a duration, read as minutes", "kept", column.count())
        if column.dtype == pl.Float64 or column.dtype.is_integer():
            value = finite(column)
            if value.null_count() > column.null_count():
                self.count(name, "infinite", "missing", column.is_infinite().sum())
        else:
            if own and column.dtype == pl.String:  # how the oldest are kept anonymous
                column = column.str.replace(
                    r"(?i)^(\d+) ?(?:\+|(?:or|and) (?:older|over))$", ">=$1"
                )
            numbers = to_numbers(column, name in self.conventions.decimal_comma)
            value, strays = numbers["value"].alias(name), numbers["unreadable"]
            if strays.any() and not own:  # classes are often written both ways: 2, III, 3E
                grade = _grades(column)
                if grade.count() == value.count() + strays.sum():
                    return grade
            unit = numbers["unit"].cast(pl.String)
            if unit.count() and (own or unit.filter(value.is_not_null()).n_unique() > 1):
                units = map_text(unit, normalize_unit)
                usual = "years" if own else units.filter(value.is_not_null()).mode().min()
                strays = strays | (units != (usual or "")).fill_null(False)
            if strays.any():
                unknown = strays & map_text(column, is_unknown, pl.Boolean).fill_null(False)
                value = self.blank(value, unknown, issues.MISSING_CODE)
                mostly = own and (typed is None or typed.count() < strays.sum())
                value = self._strays(value, strays & ~unknown, issues.NOT_A_NUMBER, mostly)
            self.count(name, issues.CENSORED, "kept", (numbers["censored"] != 0).sum())
        plain = value.to_numpy()
        if (np.abs(plain) > _LARGEST).any():
            value = self.blank(value, value.abs() > _LARGEST, "infinite")
        return value + 0.0 if np.signbit(plain).any() else value  # -0.0 is 0.0

    def _without_likely_codes(self, value: pl.Series) -> pl.Series:
        if not (codes := likely_codes(value.to_numpy(), few_rows=self.new_data)):
            return value
        name = value.name
        self.coded.setdefault(name, value)
        self.learned.missing[name] = [f"{code:.10g}" for code in codes]
        setting = f"missing: {{{name}: []}}  # only if they are real values"
        return self.blank(value, value.is_in(codes), issues.MISSING_CODE, setting=setting)

    def _converted(self, value: pl.Series, typed: pl.Series | None, unit: str | None) -> pl.Series:
        name, quantity = value.name, loose(value.name)
        if (factor := body.factor(quantity, unit)) is None:
            own = body.QUANTITIES[quantity]
            issue = f"units: {name} is in {', '.join([str(own.unit), *own.convert])}; not {unit}."
            raise ProblemError(Problem(self.table, name, issue))
        if factor != 1:
            self.factors[name] = factor
            self.count(name, f"converted from {unit}", "kept", value.count())
            value = (value * factor).round(10)
        return value if typed is None else value.fill_null(typed)

    def _in_range(self, value: pl.Series, own: bool, unit: str | None) -> pl.Series:
        meaning = body.QUANTITIES[loose(value.name)]
        assert meaning.range is not None
        if own and (value.max() or 0) >= MASKED_AGES[0]:  # type: ignore[operator]
            # Were they months or days, there would be as many ages on the way up to them.
            masked = value.is_between(*MASKED_AGES)
            if masked.sum() > value.is_between(meaning.range[1], MASKED_AGES[0], "none").sum():
                self.count(value.name, issues.CENSORED, "kept", masked.sum())
                value = value.set(masked.fill_null(False), OLDEST_SHOWN)
        wrong = ~value.is_between(*meaning.range).fill_null(True)
        if own:
            return self._strays(value, wrong, "not an age in years", own)
        if not wrong.any() or unit == AS_GIVEN:
            return value
        if 2 * wrong.sum() <= value.count() or self.new_data:
            return self.blank(value, wrong, issues.OUT_OF_RANGE)
        # In another unit, such as metres; or no measure of the body, such as a survey's weight.
        self.learned.as_given.append(loose(value.name))
        return value

    def time(self, column: pl.Series, own: bool) -> pl.Series:
        name, zone = column.name, self.options.timezone
        # Only the times that are compared with others need to be on one clock.
        quality = Quality()
        times = to_times(
            column, self.conventions.date_order.get(name), zone, self.table, quality,
            dated_midnights=name in self.conventions.dated_midnights,
        )  # fmt: skip
        if not own or name == "birth_date":
            quality.clocks.clear()
        self.quality.include(quality)
        if own and times.unreadable.any():
            raise self._not_periops(name, times.unreadable, "is not a time like 2021-03-04 14:30.")
        self.blank(times.values, times.unreadable, issues.NOT_A_TIME)
        if name == "birth_date" and column.dtype == pl.String:
            short = column.str.contains(r"^\s*\d\d?[-/. ]*\w{1,3}[-/. ]\d\d(?:$|\s)")
            if short.any():
                raise self.refuse(
                    name, short, "does not say its century.", "Export four-digit years."
                )
        if name in ("start", "end"):
            self.count(
                name, "no time of day; taken as the start of that day", "kept", times.is_date.sum()
            )
        if name == "discharged":
            return end_of_day(times.values, times.is_date, zone)
        return times.values

    def one_row_each(self, typed: pl.DataFrame, key: str) -> pl.DataFrame:
        """In the file's order, without exact duplicates. Rows that stop the job are left out."""
        with collected(self.quality.stops):
            self.refuse_blanks(typed, key)
        if len(typed) < 2 or typed[key].n_unique() == len(typed):
            return typed.drop_nulls(key) if typed[key].has_nulls() else typed
        unique = typed.unique(visible(typed.columns), maintain_order=True)
        self.count(key, issues.DUPLICATE, "dropped", len(typed) - len(unique))
        clashes = unique.drop_nulls(key).filter(pl.col(key).is_duplicated())
        if len(clashes):
            clash = clashes.filter(pl.col(key) == pl.col(key).min())
            column = next(name for name in clash.columns if clash[name].n_unique() > 1)
            issue = f"is in {len(clash)} rows that differ in '{column}'."
            fix = f"Keep one, or give each its own {key}."
            self.quality.stops += self.refuse(key, typed[key] == clash[key][0], issue, fix).problems
        return unique.drop_nulls(key).unique(key, keep="first", maintain_order=True)

    def refuse_blanks(self, typed: pl.DataFrame, key: str) -> None:
        unread = any((each.table, each.column) == (self.table, key) for each in self.quality.stops)
        if typed[key].has_nulls() and not unread:
            raise self.refuse(
                key, typed[key].is_null(), "is blank.", "Fill it in, or delete the row."
            )
