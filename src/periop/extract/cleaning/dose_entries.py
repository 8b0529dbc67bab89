"""What one row of drugs says by itself: its dose, its unit, and what was done."""

from collections import Counter

import polars as pl

from periop.extract.options import ReadingOptions
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import as_string, distinct_rows, is_missing
from periop.extract.terms import actions as says
from periop.extract.terms.actions import actions
from periop.extract.terms.dose_units import FLUIDS, LOSSES, parse_unit
from periop.extract.terms.ingredients import strength_in, unit_in
from periop.extract.terms.terminology import Terminology, terminology
from periop.extract.terms.units import normalize_unit

ENTRY_COLUMNS = ("drug", "dose", "unit", "action", "status")


def read_entries(frame: pl.DataFrame, options: ReadingOptions, decimal_comma: bool) -> pl.DataFrame:
    """For each raw row: dose, unit, lasting (a rate or a level), unreadable and action."""
    terms = terminology("drugs", options)
    numbers = to_numbers(frame["dose"], decimal_comma)
    typed = numbers["unit"].cast(pl.String).fill_null(as_string(frame["unit"]))
    pair_of, pairs = distinct_rows(frame["drug"], typed)
    settled = pl.DataFrame(
        [_unit(product or "", unit, terms) for product, unit in pairs],
        {"unit": pl.String, "factor": pl.Float64, "lasting": pl.Boolean},
        orient="row",
    )[pair_of]
    action = _action(frame, numbers["unreadable"], options)
    return pl.DataFrame(
        {
            "dose": numbers["value"] * settled["factor"],
            "unit": settled["unit"],
            "lasting": settled["lasting"],
            "unreadable": numbers["unreadable"],
            "action": action,
        }
    )


def units_given(frame: pl.DataFrame, options: ReadingOptions) -> Counter[tuple[str, str | None]]:
    """Raw rows by canonical name and unit. A row that gives nothing needs no unit."""
    terms = terminology("drugs", options)
    entries = read_entries(frame, options, False).with_columns(frame["drug"])
    gives = (pl.col("dose") > 0) & pl.col("action").ne_missing(says.NOT_GIVEN)
    counts: Counter[tuple[str, str | None]] = Counter()
    for name, unit, rows in entries.group_by("drug", "unit").agg(gives.sum()).iter_rows():
        if rows or unit:
            counts[terms.canonical(str(name or "")), unit] += rows
    return counts


def _unit(product: str, unit: str | None, terms: Terminology) -> tuple[str | None, float, bool]:
    """The unit of a product's doses, the factor that leads to it, and whether they last."""
    drug, factor = terms.canonical(product), 1.0
    unit = None if is_missing(unit or "") else normalize_unit(unit)
    unit = (None if unit == "unknown" else unit) or unit_in(product) or terms.assumed_unit(drug)
    if unit is None:
        return None, factor, False
    is_drug = drug in terms.terms and drug not in (*FLUIDS, *LOSSES)
    if is_drug and parse_unit(unit).amount == "mL" and (strength := strength_in(product)):
        factor, unit = strength[0], unit.replace("mL", strength[1])
    return unit, factor, parse_unit(unit).lasts


def _action(frame: pl.DataFrame, worded: pl.Series, options: ReadingOptions) -> pl.Series:
    """From a word in place of the dose, or else `action`, or else `status`."""
    action = pl.Series(dtype=pl.String).clear(len(frame))
    if "action" in frame.columns:
        action = actions(frame["action"], options)
    if "status" in frame.columns:
        # Beside an action, a status such as `discontinued` is the order's, and not this dose's.
        status = actions(frame["status"], options)
        action = status.zip_with(status.eq_missing(says.NOT_GIVEN) | action.is_null(), action)
    if worded.any():
        word = actions(frame["dose"], options)
        telling = worded & ~word.is_in([says.UNRECOGNIZED, says.UNKNOWN, says.GIVEN])
        action = word.zip_with(telling.fill_null(False) & action.ne_missing(says.NOT_GIVEN), action)
    return action
