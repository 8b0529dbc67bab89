"""Events, such as an intubation or the start of dialysis."""

import polars as pl

from periop.extract.cleaning.rows import Rows
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import is_unknown, map_text, parse_boolean
from periop.extract.terms import actions as says
from periop.extract.terms.actions import actions

_DID_NOT_HAPPEN = "says that it did not happen"
_DOUBTFUL = "does not say whether it happened"


def clean_events(rows: Rows) -> pl.DataFrame:
    """The events that happened. One with only a date is placed at the end of its day."""
    time, event = rows.known_at("time", required=True), rows.canonical_names()
    if "status" in rows.frame.columns:
        _check_status(rows, event)
    if "value" in rows.frame.columns:
        _check_value(rows)
    return rows.finish(time, event)


def _check_status(rows: Rows, event: pl.Series) -> None:
    status = actions(rows.column("status"), rows.options)
    # Dialysis that was stopped did take place, but a ventilator row says that it is running.
    ended = (status == says.STOPPED) & (event == "ventilator")
    rows.drop(status.is_in([says.NOT_GIVEN, says.HELD]) | ended, "status", _DID_NOT_HAPPEN)
    rows.drop(status == says.UNKNOWN, "status", _DOUBTFUL)
    rows.drop(
        status == says.UNRECOGNIZED,
        "status",
        "not a status that periop knows",
        fix="Write completed or not done.",
        setting=says.SETTING,
        among=status.count(),
    )


def _as_answer(text: str) -> str:
    if (answer := parse_boolean(text)) is not None:
        return says.GIVEN if answer else says.NOT_GIVEN
    return says.UNKNOWN if is_unknown(text) else says.UNRECOGNIZED


def _check_value(rows: Rows) -> None:
    """Any other number or text, such as a tube's size or a mode of dialysis, is a detail."""
    given = rows.column("value")
    value, number = actions(given, rows.options), to_numbers(given)["value"]
    if (unread := value == says.UNRECOGNIZED).any():  # such as `Nein`, `Unchecked` or `Missing`
        value = map_text(given, _as_answer).zip_with(unread.fill_null(False), value)
    denied = value.is_in([says.NOT_GIVEN, says.HELD, says.STOPPED]) | (number == 0)
    rows.drop(denied, "value", _DID_NOT_HAPPEN)
    rows.drop((value == says.UNKNOWN) | (number < 0), "value", _DOUBTFUL)
    worded = ((value == says.UNRECOGNIZED) & number.is_null()).fill_null(False)
    rows.count(
        "value",
        "neither yes nor no; the event is taken to have happened",
        "kept",
        worded.sum(),
        values=given.filter(worded),
        setting=says.SETTING,
    )
