"""Boluses, infusions, fluids and losses."""

import polars as pl

from periop.extract.cleaning.rows import Rows
from periop.extract.columns import snake_case
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import (
    as_string,
    map_text,
)
from periop.extract.terms.terminology import normalize_unit, terminology

# Each stands for several fluids, which can be given side by side: those keep their own names too.
_POOLED = ("crystalloid", "colloid")


def clean_drugs(rows: Rows) -> pl.DataFrame:
    time = rows.known_at("time", required=True)
    stop = rows.times("stop", required=False).values
    drug = rows.canonical_names()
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
    return rows.finish(time, drug, dose, unit.alias("unit"), stop, given_as.alias("given_as"))
