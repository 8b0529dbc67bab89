"""Numbers as people write them: decimal commas, thousands marks, bounds such as `<0.1`."""

import math
import re
from typing import NamedTuple

import polars as pl

from periop.extract.parsing.values import as_string, distinct, is_missing, is_textual, tidy

_NUMBER = re.compile(
    r"(?P<bound><=?|>=?|≤|≥)?[ ^=]*(?P<sign>[-+]?)"
    r"(?P<digits>[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*)"
    r"(?P<exponent>e[-+]?\d{1,3})?(?P<unit> [^\W\d]\S{0,14}|[^\W\d]+/\w+| ?%| ?°[cf]?)?",
    re.ASCII | re.IGNORECASE,
)
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")
_FLAG = r"(?i)(\d) ?[(\[]?(?:hh?|ll?|high|low|[*!↑↓]+)[)\]]?\s*$"
_AMBIGUOUS = r"^[<>=≤≥ +-]*[1-9]\d{0,2}MARK\d{3}(?:$|[^\d.,eE])"
# A mark that cannot be a thousands mark, and so is the decimal one.
_DECIMAL = (
    r"^[<>=≤≥ +-]*(?:[\d.,'’\s]*\dOTHER\d{3}MARK\d+|"
    r"\d*MARK(?:\d{1,2}|\d{4,})|(?:0|\d{4,})MARK\d+)(?:$|[^\d.,])"
)
_GROUPED = r"^[<>=≤≥ +-]*[1-9]\d{0,2}(?:MARK\d{3}){2,}$"


class Number(NamedTuple):
    value: float
    censored: int  # -1 for a bound from above (`<0.1`), 1 for one from below
    unit: str | None


def mark_evidence(column: pl.Expr) -> dict[str, pl.Expr]:
    """Which values settle the decimal mark, and which depend on it."""
    text = column.str.strip_chars(" \t\u00a0$€£()-−")

    def has(pattern: str, mark: str, other: str) -> pl.Expr:
        return text.str.contains(pattern.replace("MARK", mark).replace("OTHER", other))

    return {
        "point": has(_DECIMAL, r"\.", ",") | has(_GROUPED, ",", ""),
        "comma": has(_DECIMAL, ",", r"\.") | has(_GROUPED, r"\.", ""),
        "doubtful point": has(_AMBIGUOUS, r"\.", ""),
        "doubtful comma": has(_AMBIGUOUS, ",", ""),
    }


def parse_number(text: str, decimal_comma: bool = False) -> Number | None:
    """`decimal_comma` only settles `1,234` and `1.234`; every other form speaks for itself."""
    text = tidy(text).replace("−", "-").replace("μ", "u").strip("$€£ ")
    match = _NUMBER.fullmatch(_ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    if not match:
        return None
    digits = re.sub(r"[ '’]", "", match["digits"])
    grouping, decimal = (".", ",") if decimal_comma else (",", ".")
    if digits.count(".") + digits.count(",") > 1:
        grouping = next(mark for mark in digits if mark in ".,")
        decimal = "," if grouping == "." else "."
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+(?:[{decimal}]\d+)?", digits):
        digits = digits.replace(grouping, "")
    try:
        value = float(match["sign"] + digits.replace(",", ".") + (match["exponent"] or ""))
    except ValueError:
        return None
    censored = 0 if not match["bound"] else -1 if match["bound"][0] in "<≤" else 1
    return Number(value, censored, match["unit"] and match["unit"].strip())


def finite(series: pl.Series) -> pl.Series:
    """A numeric column as Float64, with null for NaN and infinity."""
    floats = series.cast(pl.Float64)
    if math.isfinite(floats.sum()):
        return floats
    return floats.set(~floats.is_finite().fill_null(True), None)


def to_numbers(
    series: pl.Series, decimal_comma: bool = False, *, flagged: bool = False
) -> pl.DataFrame:
    """value, censored, unit (if typed beside the number) and unreadable, for each row.

    `flagged` values may end in a laboratory's mark of an abnormal result, as in `2.5 H`.
    """
    if series.dtype in (pl.Float64, pl.Boolean, pl.Null) or series.dtype.is_integer():
        return (
            finite(series)
            .to_frame("value")
            .with_columns(
                censored=pl.lit(0, pl.Int8), unit=pl.lit(None, pl.Categorical), unreadable=False
            )
        )
    # Float32 and Decimal go through text too, so that 1.1 does not become 1.100000024.
    positions, values = distinct(series)
    text = as_string(values).str.replace(_FLAG, "$1") if flagged else as_string(values)
    plain = finite(text.cast(pl.Float64, strict=False))
    other = plain.is_null()
    if decimal_comma and is_textual(series.dtype):
        other |= text.str.contains(".", literal=True)
    value = plain.to_list()
    censored, unreadable = [0] * len(text), [False] * len(text)
    unit: list[str | None] = [None] * len(text)
    for index, cell in zip(other.arg_true(), text.filter(other).to_list(), strict=True):
        if number := parse_number(cell or "", decimal_comma):
            value[index], censored[index], unit[index] = number
        else:
            unreadable[index] = not is_missing(tidy(cell or ""))
    parsed = pl.DataFrame([
        finite(pl.Series("value", value, pl.Float64)), pl.Series("censored", censored, pl.Int8),
        pl.Series("unit", unit, pl.Categorical), pl.Series("unreadable", unreadable, pl.Boolean),
    ])  # fmt: skip
    return parsed[positions]
