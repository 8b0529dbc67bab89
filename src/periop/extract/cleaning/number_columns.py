"""A column of numbers in cases: its codes for missing, its unit and its range."""

import numpy as np
import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract import quality as issues
from periop.extract.cleaning import body
from periop.extract.cleaning.missing_codes import has_no_codes, likely_codes
from periop.extract.cleaning.raw_table import RawTable
from periop.extract.columns import loose
from periop.extract.options import AS_GIVEN
from periop.extract.parsing.numerals import finite, to_numbers
from periop.extract.parsing.values import (
    asa_classes,
    is_textual,
    is_unknown,
    map_text,
)
from periop.extract.terms.units import normalize_unit

MASKED_AGES, OLDEST_SHOWN = (299, 315), 90  # some exports move a birth back by 300 years
_LARGEST = 1e30  # beyond it lie only stand-ins for "missing", whose squares overflow


def read_number(table: RawTable, column: pl.Series, own: bool) -> pl.Series:
    name = column.name
    quantity = loose(name) if table.table == "cases" and loose(name) in body.QUANTITIES else None
    unit = quantity and body.stated_unit(quantity, table.headers.get(name, name), table.options)
    typed = None
    if quantity and is_textual(column.dtype) and (own or unit != AS_GIVEN):
        typed = body.with_typed_units(quantity, column)
        unit = unit or body.usual_unit(quantity, column)
        column = column.cast(pl.String).set(typed.is_not_null(), None)
    value = _plain_numbers(table, column, own, typed)
    if not has_no_codes(table.options, table.names_of(name)):
        value = _without_likely_codes(table, value)
    return _in_range(table, _converted(table, value, typed, unit), own, unit) if quantity else value


def _plain_numbers(
    table: RawTable, column: pl.Series, own: bool, typed: pl.Series | None
) -> pl.Series:
    name = column.name
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 60e6
        table.count(name, "a duration, read as minutes", "kept", column.count())
    if column.dtype == pl.Float64 or column.dtype.is_integer():
        value = finite(column)
        if value.null_count() > column.null_count():
            table.count(name, "infinite", "missing", column.is_infinite().sum())
    else:
        if own and column.dtype == pl.String:  # how the oldest are kept anonymous
            column = column.str.replace(r"(?i)^(\d+) ?(?:\+|(?:or|and) (?:older|over))$", ">=$1")
        numbers = to_numbers(column, name in table.conventions.decimal_comma)
        value, strays = numbers["value"].alias(name), numbers["unreadable"]
        if strays.any() and not own:  # classes are often written both ways: 2, III, 3E
            grade = asa_classes(column)
            if grade.count() == value.count() + strays.sum():
                return grade
        unit = numbers["unit"].cast(pl.String)
        if unit.count() and (own or unit.filter(value.is_not_null()).n_unique() > 1):
            units = map_text(unit, normalize_unit)
            usual = "years" if own else units.filter(value.is_not_null()).mode().min()
            strays = strays | (units != (usual or "")).fill_null(False)
        if strays.any():
            unknown = strays & map_text(column, is_unknown, pl.Boolean).fill_null(False)
            value = table.blank(value, unknown, issues.MISSING_CODE)
            mostly = own and (typed is None or typed.count() < strays.sum())
            value = table.without_strays(value, strays & ~unknown, issues.NOT_A_NUMBER, mostly)
        table.count(name, issues.CENSORED, "kept", (numbers["censored"] != 0).sum())
    plain = value.to_numpy()
    if (np.abs(plain) > _LARGEST).any():
        value = table.blank(value, value.abs() > _LARGEST, "infinite")
    return value + 0.0 if np.signbit(plain).any() else value  # -0.0 is 0.0


def _without_likely_codes(table: RawTable, value: pl.Series) -> pl.Series:
    if not (codes := likely_codes(value.to_numpy(), few_rows=table.new_data)):
        return value
    name = value.name
    table.coded.setdefault(name, value)
    table.learned.missing[name] = [f"{code:.10g}" for code in codes]
    setting = f"missing: {{{name}: []}}  # only if they are real values"
    return table.blank(value, value.is_in(codes), issues.MISSING_CODE, setting=setting)


def _converted(
    table: RawTable, value: pl.Series, typed: pl.Series | None, unit: str | None
) -> pl.Series:
    name, quantity = value.name, loose(value.name)
    if (factor := body.factor(quantity, unit)) is None:
        units = body.QUANTITIES[quantity].factors
        issue = f"units: {name} is in {', '.join(units)}; not {unit}."
        raise ProblemError(Problem(table.table, name, issue))
    if factor != 1:
        table.factors[name] = factor
        table.count(name, f"converted from {unit}", "kept", value.count())
        value = (value * factor).round(10)
    return value if typed is None else value.fill_null(typed)


def _in_range(table: RawTable, value: pl.Series, own: bool, unit: str | None) -> pl.Series:
    meaning = body.QUANTITIES[loose(value.name)]
    assert meaning.range is not None
    plain = value.to_numpy()
    if not ((plain < meaning.range[0]) | (plain > meaning.range[1])).any():
        return value
    if own and (plain >= MASKED_AGES[0]).any():
        # Were they months or days, there would be as many ages on the way up to them.
        masked = value.is_between(*MASKED_AGES)
        if masked.sum() > value.is_between(meaning.range[1], MASKED_AGES[0], "none").sum():
            table.count(value.name, issues.CENSORED, "kept", masked.sum())
            value = value.set(masked.fill_null(False), OLDEST_SHOWN)
    wrong = ~value.is_between(*meaning.range).fill_null(True)
    if own:
        return table.without_strays(value, wrong, "not an age in years", own)
    if unit == AS_GIVEN:
        return value
    if 2 * wrong.sum() <= value.count() or table.new_data:
        return table.blank(value, wrong, issues.OUT_OF_RANGE)
    # In another unit, such as metres; or no measure of the body, such as a survey's weight.
    table.learned.as_given.append(loose(value.name))
    return value
