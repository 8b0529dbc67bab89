"""Times of day that an export keeps apart from their dates."""

import re

import polars as pl

from periop.drafting.vocabulary import COLUMNS
from periop.extract.columns import loose
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.values import as_string, to_text

_CLOCK = r"(?i)^\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?$"


def dates_of_clocks(frame: pl.DataFrame) -> dict[str, str]:
    """For each column of times of day: the date column of the same name, else the nearest."""
    texts = {column.name: to_text(column.head(1000)).drop_nulls() for column in frame}
    clocks = [name for name, text in texts.items() if len(text) and text.str.contains(_CLOCK).all()]
    dates = [
        name
        for name, text in texts.items()
        if clocks
        and infer_type(text) == "time"
        and not text.str.contains(":").any()
        and not re.fullmatch(COLUMNS["birth_date"][0], loose(name))
    ]

    def stem(name: str) -> str:
        return re.sub("date|time|dt$|tm$", "", loose(name))

    def distance(date: str, clock: str) -> tuple[bool, bool, int]:
        after = frame.get_column_index(date) - frame.get_column_index(clock)
        return stem(date) != stem(clock), after > 0, abs(after)

    return {clock: min(dates, key=lambda date: distance(date, clock)) for clock in clocks if dates}


def with_dates(frame: pl.DataFrame, dates: dict[str, str]) -> pl.DataFrame:
    return frame.with_columns(
        (as_string(frame[date]) + " " + as_string(frame[clock])).alias(clock)
        for clock, date in dates.items()
    )
