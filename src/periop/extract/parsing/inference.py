"""The type of a column that periop does not know, by majority: no stray value decides it."""

import re
from collections import Counter

import numpy as np
import polars as pl

from periop.extract.columns import snake_case
from periop.extract.options import ColumnType
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.times import MONTH_NAME
from periop.extract.parsing.values import is_missing, is_textual, is_unknown, tidy
from periop.extract.terms.words import PLAIN_ANSWERS, means

_SAMPLE = 1000
_STRAYS = 0.05
_CODE_NAME = re.compile(r"(?:^|_)(?:code|icd|cpt|dx|diagnosis|zip|mrn)_?\d*(?:_?cm|_?pcs)?$")
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"(?:[a-z]+,? )?(?:\d{1,4}([-/.])\d\d?\1\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d|"
    rf"{_DAY}[-/. ]*{MONTH_NAME}[-/.,]? ?\d{{2,4}}|{MONTH_NAME}\.? {_DAY},? \d{{4}})(?:$|[t ,:])"
)


def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Datetime, pl.Date):
        return "time"
    return "number" if dtype.is_numeric() or dtype in (pl.Null, pl.Duration) else "text"


def _sample(series: pl.Series) -> list[tuple[str, int]]:
    """Values with their weights, spread evenly over the sorted column."""
    if len(series) <= _SAMPLE:
        return list(Counter(value for value in series.to_list() if value is not None).items())
    counts = series.cast(pl.String).drop_nulls().alias("value").value_counts().sort("value")
    if len(counts) <= _SAMPLE:
        return counts.rows()
    ends = counts["count"].cum_sum().to_numpy()
    picks = np.searchsorted(ends, np.linspace(1, ends[-1], _SAMPLE))
    return list(Counter(counts["value"].gather(picks).to_list()).items())


def _vote(text: str) -> str:
    if text.rstrip(".") in (*PLAIN_ANSWERS, "y", "n"):
        return "boolean"
    if re.fullmatch(r"(?:0|[a-z]\d)\d+(?:\.\d+)?", text):
        return "code"
    if _DATE.match(text):
        return "time"
    if number := parse_number(text):
        return f"in {number.unit}" if number.unit else "bound" if number.censored else "number"
    if is_unknown(text):
        return "unknown"
    return "no result" if means("no_result", text) else "text"


def _are_grades(levels: Counter[str]) -> bool:
    """Stages such as 2, 3a and 3b, or None, 1 and 2: as numbers, whole classes would be lost."""
    grades = {level for level in levels if level == "none" or not means("no_result", level)}
    if not all(re.fullmatch(r"none|\d[a-c]?", grade) for grade in grades):
        return False
    none_is_lowest = levels["none"] > _STRAYS * levels.total() and "0" not in grades
    return none_is_lowest or any(len(grade) == 2 for grade in grades)


def infer_type(series: pl.Series) -> ColumnType:
    is_code = _CODE_NAME.search(snake_case(series.name))
    if not is_textual(series.dtype):
        return "text" if is_code and series.dtype.is_numeric() else column_type(series.dtype)
    votes: Counter[str] = Counter()
    levels: Counter[str] = Counter()
    for value, weight in _sample(series):
        if not is_missing(text := tidy(value).casefold()):
            votes[_vote(text)] += weight
            levels[text] += weight
    total = votes.total()
    if _are_grades(levels):
        return "text"
    if votes["boolean"]:  # Yes and No beside 1 and 0
        votes["boolean"] += levels["0"] + levels["1"]
    voters = total - votes["no result"] - votes["unknown"]
    if votes["boolean"] and votes["boolean"] >= (1 - _STRAYS) * (
        total - votes["unknown"] - levels["u"]
    ):
        return "boolean"
    if 2 * votes["time"] > voters:
        return "time"
    if is_code or votes["code"] > _STRAYS * total:
        return "text"
    # Bounds with no plain number among them, such as `<= 15.7` and `>15.7`, are levels.
    numbers = votes["number"] and votes["number"] + votes["bound"] + votes["code"]
    one_unit = any(
        vote.startswith("in ") and votes[vote] >= (1 - _STRAYS) * voters for vote in votes
    )
    return "number" if 2 * numbers > voters or one_unit or not total else "text"
