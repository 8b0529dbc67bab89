"""Types every column of a table that has one row for each case or patient."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import SupportsInt

import polars as pl

from periop.errors import OR_IN_STUDY, InputError
from periop.extract import quality as issues
from periop.extract.columns import CANONICAL, FILE, ROW
from periop.extract.options import ColumnType, ReadingOptions
from periop.extract.parsing.conventions import Conventions, first_place, settle
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.numerals import finite, to_numbers
from periop.extract.parsing.times import end_of_day, to_times
from periop.extract.parsing.values import (
    map_text,
    parse_asa,
    parse_sex,
    to_boolean,
    to_identifier,
    to_text,
)
from periop.extract.quality import Action, Quality

OLDEST_AGE = 125
_LARGEST = 1e30  # beyond it lie only stand-ins for "missing", whose squares overflow

_IDENTIFIERS = ("case_id", "patient_id", "encounter_id")
_TIMES = ("start", "end", "admitted", "discharged", "birth_date", "died", "followed_until")
_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys((*_IDENTIFIERS, "sex", "asa", "procedure", "site"), "text"),
    **dict.fromkeys(_TIMES, "time"),
    "died_in_hospital": "boolean",
    "asa_emergency": "boolean",
    "age": "number",
}
_YEARS = ("y", "yr", "yrs", "yo", "year", "years")


def _grades(column: pl.Series) -> pl.Series:
    return map_text(column, lambda value: parse_asa(value)[0], pl.Float64)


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
    """Types the columns of one table, and counts what it cannot read."""

    table: str
    frame: pl.DataFrame
    origin: str
    options: ReadingOptions
    quality: Quality
    conventions: Conventions = field(default_factory=Conventions)

    def count(self, column: str, issue: str, action: Action, rows: SupportsInt) -> None:
        self.quality.count(self.table, column, issue, action, rows)

    def refuse(self, column: str, where: pl.Series, message: str) -> InputError:
        rows = self.frame.with_columns(where.alias("__wrong")).lazy()
        return InputError(f"{first_place(rows, column, pl.col('__wrong'), self.origin)} {message}")

    def run(self, declared: Mapping[str, ColumnType]) -> pl.DataFrame:
        own = set(CANONICAL[self.table].values())
        for name in own & declared.keys():
            if declared[name] != _TYPES[name] and name != "asa":
                raise InputError(
                    f"types: periop reads '{name}' as {_TYPES[name]}. If yours is something else, "
                    f"rename it: columns: {{my_{name}: {name}}}"
                )
        columns = [column for column in self.frame.get_columns() if column.name not in (ROW, FILE)]
        types = {
            column.name: _TYPES[column.name] if column.name in own
            else declared.get(column.name) or infer_type(column)
            for column in columns
        }  # fmt: skip
        numbers, times = (
            [name for name in types if types[name] == kind] for kind in ("number", "time")
        )
        self.conventions = settle(self.frame, numbers, times, self.options, self.origin)
        typed = {
            column.name: getattr(self, types[column.name])(column, column.name in own)
            for column in columns
        }
        if "asa" in typed:
            typed |= self.asa(typed["asa"], typed.get("asa_emergency"))
        return pl.DataFrame(typed)

    def unreadable(
        self, name: str, where: pl.Series, issue: str, typed: pl.Series, own: bool
    ) -> None:
        """Strays are counted; a column of periop's own that is mostly strays is something else."""
        rows = where.sum()
        if own and rows > typed.count():
            raise self.refuse(
                name, where, f"is {issue}, like most of its column. {self.mend(name)}"
            )
        self.count(name, issue, "missing", rows)

    def mend(self, name: str) -> str:
        rename = f"{{my_{name}: {name}}}"
        return (
            f"Correct or blank it. {OR_IN_STUDY} rename it if it is not periop's '{name}': "
            f"columns: {rename if self.table == 'cases' else f'{{{self.table}: {rename}}}'}"
        )

    def text(self, column: pl.Series, own: bool) -> pl.Series:
        if own and column.name in _IDENTIFIERS:
            identifiers = to_identifier(column)
            if (rounded := identifiers.str.contains(r"^\d([.,]\d+)?[eE]\+\d+$")).any():
                raise self.refuse(column.name, rounded, "has lost digits. Export it as text.")
            return identifiers
        if own and column.name == "sex":
            sex = map_text(column, parse_sex)
            self.count(
                "sex", "neither female nor male", "kept", (~sex.is_in(["female", "male"])).sum()
            )
            return sex
        return _one_spelling(to_text(column))

    def boolean(self, column: pl.Series, own: bool) -> pl.Series:
        flags = to_boolean(column)
        if flags.null_count() > column.null_count():
            strays = flags.is_null() & to_text(column).is_not_null()
            self.unreadable(column.name, strays, "neither yes nor no", flags, own)
        return flags

    def number(self, column: pl.Series, own: bool) -> pl.Series:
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
            value, strays, unit = (
                numbers["value"],
                numbers["unreadable"],
                numbers["unit"].cast(pl.String),
            )
            if strays.any() and not own:  # classes are often written both ways: 2, III, 3E
                grade = _grades(column)
                if grade.count() == value.count() + strays.sum():
                    return grade
            if unit.count() and (own or unit.filter(value.is_not_null()).n_unique() > 1):
                foreign = ~unit.str.to_lowercase().is_in(_YEARS if own else []).fill_null(True)
                value, strays = value.set(foreign, None), strays | foreign
            self.unreadable(name, strays, issues.NOT_A_NUMBER, value, own)
            self.count(
                name, "censored; the bound is used", "kept", (numbers["censored"] != 0).sum()
            )
        if (huge := value.abs() > _LARGEST).any():
            self.count(name, "infinite", "missing", huge.sum())
            value = value.set(huge.fill_null(False), None)
        if own and (wrong := (value < 0) | (value > OLDEST_AGE)).any():
            value = value.set(wrong := wrong.fill_null(False), None)
            self.unreadable(name, wrong, "not an age in years", value, own)
        return value

    def time(self, column: pl.Series, own: bool) -> pl.Series:
        name, zone = column.name, self.options.timezone
        # Only the times that are compared with others need to be on one clock.
        quality = self.quality if own and name != "birth_date" else Quality()
        times = to_times(column, self.conventions.date_order.get(name), zone, self.table, quality)
        if own and times.unreadable.any():
            raise self.refuse(
                name, times.unreadable, f"is not a time like 2021-03-04 14:30. {self.mend(name)}"
            )
        self.count(name, issues.NOT_A_TIME, "missing", times.unreadable.sum())
        if name == "birth_date" and column.dtype == pl.String:
            short = column.str.contains(r"^\s*\d\d?[-/. ]*\w{1,3}[-/. ]\d\d(?:$|\s)")
            if short.any():
                raise self.refuse(name, short, "does not say its century. Export four-digit years.")
        if name == "discharged":
            return end_of_day(times.values, times.is_date, zone)
        return times.values

    def asa(self, text: pl.Series, emergency: pl.Series | None) -> dict[str, pl.Series]:
        grade = _grades(text)
        marked = map_text(text, lambda value: parse_asa(value)[1], pl.Boolean)
        if grade.null_count() > text.null_count():
            self.unreadable(
                "asa", grade.is_null() & text.is_not_null(), "not an ASA class", grade, True
            )
        return {
            "asa": grade,
            "asa_emergency": marked if emergency is None else emergency.fill_null(marked),
        }

    def one_row_each(self, typed: pl.DataFrame, key: str) -> pl.DataFrame:
        """Sorted by `key`, without exact duplicates."""
        if typed[key].has_nulls():
            raise self.refuse(key, typed[key].is_null(), "is blank. Fill it in, or delete the row.")
        if len(typed) < 2:
            return typed
        if typed[key].n_unique() < len(typed):
            unique = typed.unique()
            self.count(key, issues.DUPLICATE, "dropped", len(typed) - len(unique))
            clashes = unique.filter(pl.col(key).is_duplicated())
            if len(clashes):
                clash = clashes.filter(pl.col(key) == pl.col(key).min())
                column = next(name for name in clash.columns if clash[name].n_unique() > 1)
                raise self.refuse(
                    key, typed[key] == clash[key][0],
                    f"is in {len(clash)} rows that differ in '{column}'. "
                    f"Keep one, or give each its own {key}.",
                )  # fmt: skip
            typed = unique
        return typed.sort(key)
