"""What a whole column of codes shows: its revision of ICD, and what a spreadsheet did to it."""

import re
from collections.abc import Iterable

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.parsing.code_cells import codes_in
from periop.extract.parsing.codes import (
    CATEGORY,
    ICD,
    CodeStyle,
    normalize_system,
    revisions,
    without_danish_prefix,
    without_zeros,
)
from periop.extract.parsing.values import as_string, map_text

_NUMBER = re.compile(r"\d{1,5}(\.\d+)?")
_MONTH = "(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)"
_DATE_OR_POWER = re.compile(
    rf"\d([.,]\d+)?E[+-]\d+|(\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./](\d\d|\d{{4}}))([ T][\d:.]+)?"
    rf"|\d\d?[-. ]+{_MONTH}|{_MONTH}[-. ]+\d\d"
)
_FEWEST_TO_LOOK_CUT = 3  # different codes: one or two may be complete at three characters
_FEW_CODES = 100
_EXPORT_AS_TEXT = "Export the codes again as text, and do not save them from a spreadsheet."


def is_date_or_power(cell: str) -> bool:
    """Whether it is what a spreadsheet makes of some codes, such as 8-Apr or 1E+05."""
    return _DATE_OR_POWER.fullmatch(cell.strip().upper()) is not None


def settle_codes(table: str, frame: pl.LazyFrame | pl.DataFrame, origin: str) -> CodeStyle:
    """The style of a table's `code` column. Stops if a spreadsheet has changed codes for good."""
    names = [name for name in ("code", "system") if name in frame.collect_schema()]
    if isinstance(frame, pl.LazyFrame):
        frame = frame.select(names).unique().collect(engine="streaming")
    systems = (
        map_text(frame["system"], normalize_system) if "system" in names else [None] * len(frame)
    )
    # Only ICD-9 has procedures that can be told from other systems' numbers.
    wanted = (None, "sks", *ICD) if table == "diagnoses" else ("icd9",)
    given = set(zip(as_string(frame["code"]), systems, strict=True))
    cells = [(cell, system) for cell, system in given if cell and system in wanted]
    spoiled = {cell for cell, _ in cells if is_date_or_power(cell)}
    codes = {
        (code, system)
        for cell, system in cells
        if cell not in spoiled
        for code in codes_in(cell, table)
    }
    # A list stays text in a spreadsheet, so only a code that is alone in its cell tells.
    alone = (cell.strip().replace(",", ".") for cell, system in cells if system in (None, "icd9"))
    numbers = set(filter(_NUMBER.fullmatch, alone))
    if spoiled and numbers:
        raise _stop(table, origin, f"'{min(spoiled)}' is a code that became a date or a number")
    if table == "procedures":
        return CodeStyle(lost_zeros=_lost_zeros(numbers))
    if doubtful := _without_leading_zeros(numbers, frame["code"].dtype.is_numeric()):
        what = f"the codes have lost their leading zeros, so {doubtful} may stand for 0{doubtful}"
        raise _stop(table, origin, what)
    seen = {
        tuple(revisions(without_danish_prefix(code, False))) for code, system in codes if not system
    }
    sure = {each[0] for each in seen if len(each) == 1}
    lengths = [len(without_danish_prefix(code, True)) for code, _ in codes if code[-1].isdigit()]
    return CodeStyle(
        revision=sure.pop() if len(sure) == 1 else None,
        danish=any(re.fullmatch(r"D[F-Z]\d\d.*", code) for code, _ in codes),
        lost_zeros=_lost_zeros(numbers),
        has_zeros=_any(r"0\d\d.*", (code for code, _ in codes)),
        categories=len(lengths) >= _FEWEST_TO_LOOK_CUT and max(lengths) == CATEGORY,
    )


def _stop(table: str, origin: str, what: str) -> ProblemError:
    issue = f"{origin}, column 'code': {what}."
    return ProblemError(Problem(table, "code", issue, fix=_EXPORT_AS_TEXT))


def _any(pattern: str, codes: Iterable[str]) -> bool:
    return any(map(re.compile(pattern).fullmatch, codes))


def _lost_zeros(numbers: set[str]) -> bool:
    """Whether codes have points, and none has a zero that a number would have lost."""
    # A program may write every whole number as 486.0, but then none as 486.
    kept = _any(r"0\d.*|\d+\.\d0", numbers) or (_any(r"\d+\.0", numbers) and _any(r"\d+", numbers))
    return _any(r"\d{1,3}\.\d+", numbers) and not kept and not _any(r"\d{4,}(\.0)?", numbers)


def _without_leading_zeros(numbers: set[str], stored_as_numbers: bool) -> str | None:
    """A code with no point that may have lost a leading zero, in a column that has lost them."""
    whole = {number.removesuffix(".0") for number in numbers}
    if not _any(r"\d{4,}", whole) or _any(r"0\d+", whole):
        return None
    doubtful = whole & without_zeros("telling")
    # Among many codes, 038.9, 042 or 008.45 shows the loss. A longer one alone is a typing error.
    if len(whole) > _FEW_CODES:
        doubtful = {code for code in doubtful if len(code) <= CATEGORY}
    if not doubtful and (stored_as_numbers or _any(r"\d{4,}\.0", numbers)):
        doubtful = whole & without_zeros("possible")
    return min(doubtful, default=None)
