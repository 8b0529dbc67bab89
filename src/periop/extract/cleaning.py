"""The long tables, typed and cleaned for one set of patients."""

from collections.abc import Callable

import polars as pl

from periop.extract import quality as issues
from periop.extract.columns import snake_case
from periop.extract.measurements import clean_labs, clean_vitals
from periop.extract.numerals import to_numbers
from periop.extract.rows import Rows
from periop.extract.terminology import normalize_unit, terminology
from periop.extract.times import end_of_day
from periop.extract.values import (
    as_string,
    map_text,
    normalize_code,
    normalize_system,
    to_identifier,
)

# Each stands for several fluids, which can be given side by side: those keep their own names too.
_POOLED = ("crystalloid", "colloid")


def _finish(rows: Rows, *columns: pl.Series) -> pl.DataFrame:
    kept = pl.DataFrame([rows.key(), *columns]).filter(rows.keep)
    unique = kept.unique()
    rows.count("", issues.DUPLICATE, "dropped", len(kept) - len(unique))
    return unique.sort(unique.columns)


def _names(rows: Rows, column: str) -> pl.Series:
    terms = terminology(rows.table, rows.options)
    positions, names = rows.names(terms)
    return pl.Series(column, [terms.canonical(name) for name in names], pl.String).gather(positions)


def _codes(rows: Rows) -> list[pl.Series]:
    code = map_text(rows.column("code"), lambda text: normalize_code(text) or None)
    rows.drop(code.is_null(), "code", issues.BLANK)
    if rows.column("code").dtype.is_numeric():
        rows.count("code", "stored as a number, which loses outer zeros", "kept", code.count())
    return [code, map_text(rows.column("system"), normalize_system)]


def _drugs(rows: Rows) -> pl.DataFrame:
    time = rows.times("time", required=True).values
    stop = rows.times("stop", required=False).values
    drug = _names(rows, "drug")
    numbers = to_numbers(rows.column("dose"), "dose" in rows.conventions.decimal_comma)
    dose = numbers["value"].alias("dose")
    rows.drop(dose.is_null(), "dose", "blank or not a number")
    rows.drop(dose < 0, "dose", "negative")
    rows.drop(stop < time, "stop", "before time")
    unit = map_text(
        numbers["unit"].cast(pl.String).fill_null(as_string(rows.column("unit"))), normalize_unit
    )
    if unit.has_nulls():
        unit = unit.fill_null(map_text(drug, terminology("drugs", rows.options).assumed_unit))
    given_as = map_text(rows.column("drug"), snake_case).set(~drug.is_in(_POOLED), None)
    return _finish(rows, time, drug, dose, unit.alias("unit"), stop, given_as.alias("given_as"))


def _diagnoses(rows: Rows) -> pl.DataFrame:
    times = rows.times("time", required=False)
    time = end_of_day(times.values, times.is_date, rows.options.timezone).alias("time")
    poa = rows.column("poa")
    if poa.dtype == pl.Boolean:
        poa = poa.replace_strict([True, False], ["Y", "N"], default=None)
    spelled = {"YES": "Y", "TRUE": "Y", "NO": "N", "FALSE": "N"}
    poa = map_text(poa, lambda flag: spelled.get(flag.upper(), flag.upper()))
    return _finish(rows, *_codes(rows), to_identifier(rows.column("encounter_id")), time, poa)


def _procedures(rows: Rows) -> pl.DataFrame:
    return _finish(rows, *_codes(rows))


def _events(rows: Rows) -> pl.DataFrame:
    return _finish(rows, rows.times("time", required=True).values, _names(rows, "event"))


_CLEANERS: dict[str, Callable[[Rows], pl.DataFrame]] = {
    "labs": clean_labs,
    "vitals": clean_vitals,
    "drugs": _drugs,
    "diagnoses": _diagnoses,
    "procedures": _procedures,
    "events": _events,
}


def clean(rows: Rows) -> pl.DataFrame:
    return _CLEANERS[rows.table](rows)
