"""Blood pressures written as `120/80`, or with their mean as `120/80 (93)`."""

import re
from functools import partial

import polars as pl

from periop.extract.columns import is_wide, snake_case
from periop.extract.layouts.table import Table
from periop.extract.parsing.values import is_textual, map_text
from periop.extract.terms.terminology import terminology

_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_PAIR = rf"^\s*{_NUMBER} ?/ ?{_NUMBER}?(?: ?[(/] ?{_NUMBER} ?\)?)?\s*(?i:mm ?hg)?\s*$"
_PARTS = (("sbp", "systolic"), ("dbp", "diastolic"), ("map", "mean"))
_SYSTEMIC = {
    "bp", "nibp", "nbp", "abp", "ibp", "art", "rr", "ta", "blood", "pressure", "arterial", "line",
    "a", "aline", "cuff", "non", "invasive", "noninvasive", "manual", "automatic", "mmhg", "sbp",
    "dbp", "sys", "dia", "systolic", "diastolic", "left", "right", "arm", "radial", "femoral",
    "b", "p", "blutdruck",
}  # fmt: skip
_OTHER_PRESSURE = re.compile(r"press|druck|tension|(?:^|_)(?:pap?|[a-z]{0,2}bp)(?:_|$)")
_ARTERIAL = re.compile(
    r"(?:^|(?<!non)_)(?:art|arterial|abp|ibp|a_?line|invasive|radial|femoral)(?:_|$)"
)


def _signal(part: int, name: str) -> str:
    """A pressure that names no method is a cuff's: it does not claim an arterial line."""
    spelled, (own, word) = snake_case(name), _PARTS[part]
    if not set(spelled.split("_")) <= _SYSTEMIC and not re.search(
        "blood_pressure|(^|_)(ni?|a|i)?bp(_|$)", spelled
    ):  # such as the pulmonary artery's
        return f"{name} {word}"
    return own if _ARTERIAL.search(spelled) else f"{own}_cuff"


def _is_pressure(name: str) -> bool:
    """Unlike a coma score of 7/15."""
    spelled = snake_case(name)
    return set(spelled.split("_")) <= _SYSTEMIC or bool(_OTHER_PRESSURE.search(spelled))


def _has_pairs(table: Table, header: str) -> bool:
    if not is_textual(table.schema[header]):
        return False
    if isinstance(table.frame, pl.DataFrame):
        return table.frame[header].cast(pl.String).str.contains(_PAIR).any()
    text = pl.col(header).cast(pl.String)
    slashed = table.frame.select(text).filter(text.str.contains("/", literal=True))
    return slashed.select(text.str.contains(_PAIR).any()).collect(engine="streaming").item()


def split_pressures(table: Table) -> None:
    """Each number of a pair becomes a reading of its own."""
    if table.name != "vitals":
        return
    if is_wide(table.name, table.headers):
        for header in set(table.columns) - {*table.headers.values(), *table.used}:
            if _is_pressure(header) and _has_pairs(table, header):
                _split_column(table, header)
    elif {"signal", "value"} <= table.headers.keys() and _has_pairs(table, table.headers["value"]):
        signal, value = table.headers["signal"], table.headers["value"]
        rows, text = table.frame.lazy().cast({signal: pl.String, value: pl.String}), pl.col(value)
        named_so = partial(map_text, rule=_is_pressure, dtype=pl.Boolean)
        is_pair = pl.col(signal).map_batches(named_so, pl.Boolean, is_elementwise=True)
        is_pair = (is_pair & text.str.contains(_PAIR)).fill_null(False)
        parts, rows = [rows.filter(~is_pair)], rows.filter(is_pair)
        for part in range(len(_PARTS)):
            rename = partial(map_text, rule=partial(_signal, part))
            named = pl.col(signal).map_batches(rename, pl.String, is_elementwise=True)
            numbers = rows.with_columns(text.str.extract(_PAIR, part + 1)).drop_nulls(value)
            parts.append(numbers.with_columns(named))
        table.replace(pl.concat(parts))


def _split_column(table: Table, header: str) -> None:
    name, unit = terminology("vitals", table.options).split(header)
    text, columns = pl.col(header).cast(pl.String), []
    for part in range(len(_PARTS)):
        new = _signal(part, name) + (f" ({unit})" if unit else "")
        number = text.str.extract(_PAIR, part + 1)
        # What is no pair stays in the first column, where it is counted as no number.
        number = number.fill_null("not a pressure: " + text) if part == 0 else number
        columns.append(
            pl.coalesce(new, number).alias(new) if new in table.columns else number.alias(new)
        )
    table.replace(table.frame.with_columns(columns).drop(header))
