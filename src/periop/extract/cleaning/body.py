"""Age, weight and height, in whatever unit a header, a cell or the study gives."""

import re
from collections.abc import Mapping
from functools import lru_cache

import polars as pl

from periop.extract.columns import find_column, loose
from periop.extract.layouts.wide import unit_column
from periop.extract.options import AS_GIVEN, ReadingOptions
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.values import as_string, map_text, to_text
from periop.extract.terms.meanings import meanings
from periop.extract.terms.units import normalize_unit, split_unit

QUANTITIES = {name: own for name, own in meanings("cases").items() if own.unit}
_FACTORS = {name: own.factors for name, own in QUANTITIES.items()}

_PART = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]+|''|['\"′″’”]|)\.?[ ,-]*")
_MARKS = {"'": "ft", "′": "ft", "’": "ft", "''": "in", '"': "in", "″": "in", "”": "in"}
_NEXT_SMALLER = {"ft": "in", "st": "lb", "lb": "oz"}
_BMI_FROM_POUNDS = 703

IN_POUNDS = "seems to be in pounds, and doses are per kg"
POUNDS_FIX = "Put the unit in its header."
POUNDS_SETTING = "units: {weight: lb}  # or kg"


@lru_cache(maxsize=65536)
def quantity_in(header: str) -> tuple[str, str] | None:
    """`Weight (lbs)` holds weight, in lb. None for any other kind of header."""
    name, unit = split_unit(header, lambda name: _FACTORS.get(loose(name)))
    unit = normalize_unit(unit)
    return (loose(name), unit) if unit and unit in _FACTORS.get(loose(name), ()) else None


def stated_unit(name: str, header: str, options: ReadingOptions) -> str | None:
    """The unit of a column's bare numbers, by its header in the file or else by the study."""
    setting = next((unit for key, unit in options.units.items() if loose(key) == name), None)
    if setting == AS_GIVEN:
        return AS_GIVEN
    # Under `columns`, any header can be this quantity: `Wt (lb)`, `admission_weight_lbs`.
    written = normalize_unit(
        split_unit(header, lambda n: None if n == header else _FACTORS[name])[1]
    )
    return written if written in _FACTORS[name] else normalize_unit(setting)


def factor(name: str, unit: str | None) -> float | None:
    """From that unit to periop's; None where there is no way."""
    return 1.0 if unit in (None, AS_GIVEN) else _FACTORS[name].get(str(unit))


def with_typed_units(name: str, column: pl.Series) -> pl.Series:
    """In periop's unit, the cells that bring their own: `202 lb`, `5'7"`, `2 y 3 mo`."""

    def read(text: str) -> float | None:
        text = text.casefold().replace("′′", '"')
        parts = _PART.findall(text)
        if not parts or _PART.sub("", text) or not parts[0][1]:
            return None
        total, unit = 0.0, ""
        for digits, written in parts:
            unit = _MARKS.get(written) or normalize_unit(written) or _NEXT_SMALLER.get(unit, "")
            if unit not in _FACTORS[name] or not (number := parse_number(digits)):
                return None
            total += number.value * _FACTORS[name][unit]
        return round(total, 10)

    return map_text(column, read, pl.Float64)


def usual_unit(name: str, column: pl.Series) -> str | None:
    """The unit that most cells carry, which the few bare numbers among them are in too."""
    written = map_text(column.cast(pl.String).str.extract(r"^[\d.,]+ ?(\pL+)\.?$"), normalize_unit)
    unit = written.drop_nulls().mode().min()
    is_usual = unit in _FACTORS[name] and 2 * (written == unit).sum() > column.count()
    return str(unit) if is_usual else None


def with_units_beside(frame: pl.DataFrame, headers: Mapping[str, str]) -> pl.DataFrame:
    """`weight_unit` says what each `weight` is in."""
    for name in (name for name in frame.columns if loose(name) in QUANTITIES):
        beside = unit_column(name, frame.columns) or unit_column(
            headers.get(name, name), frame.columns
        )
        if beside:
            text, unit = as_string(frame[name]), to_text(frame[beside])
            is_bare = text.str.contains(r"^[\d.,]+$") & unit.is_not_null()
            frame = frame.with_columns((text + " " + unit).zip_with(is_bare.fill_null(False), text))
    return frame


def converts_itself(sql: str, size: float) -> bool:
    """Whether an expression was written for the file's unit, which is `size` of periop's."""
    if size == 100:  # a height in metres needs no factor, and one in centimetres does
        return not re.search(r"/\s*100\b|\b10000\b", sql)
    numbers = map(float, re.findall(r"(?<![\w.])\d*\.?\d+", sql))
    factors = (size, 1 / size, size / 100, 100 / size, _BMI_FROM_POUNDS)
    return any(abs(number / each - 1) < 0.02 for number in numbers for each in factors)


def seems_in_pounds(
    cases: pl.DataFrame, headers: Mapping[str, str], options: ReadingOptions
) -> bool:
    """Whether weights that state no unit are too heavy for kilograms, given the heights."""
    weight, height = (find_column(name, cases.columns) for name in ("weight", "height"))
    if not weight or cases[weight].dtype != pl.Float64 or cases[weight].count() < 2:
        return False
    if stated_unit("weight", headers.get(weight, weight), options):
        return False
    numeric = height and cases[height].dtype == pl.Float64
    usual_height = cases[str(height)].median() if numeric else None
    in_inches = isinstance(usual_height, float) and 48 < usual_height < 84
    heaviest = 100 if in_inches else 150 if cases[weight].count() >= 10 else float("inf")
    return cases[weight].median() > heaviest  # type: ignore[operator,return-value]
