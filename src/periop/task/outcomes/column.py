"""Outcomes that the cases table already holds: a yes-or-no column, or a condition."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Self

import polars as pl

from periop.core.disclosure import without_identifiers
from periop.core.errors import InputError
from periop.core.options import Duration, format_duration
from periop.extract import sql
from periop.extract.parsing.values import is_unknown, map_text, to_boolean
from periop.extract.records import Records
from periop.task.outcomes.base import Outcome, column_of
from periop.task.outcomes.timeline import MOMENT, timeline
from periop.task.outcomes.window import (
    died_by,
    fixed_window,
    outside_window,
)

if TYPE_CHECKING:
    from periop.extract.reading import Extract


class RecordedOutcome(Outcome):
    """It has no time of its own. `within` says how long after the moment it was watched for."""

    within: Duration | None = None

    @abstractmethod
    def _happened(self, rows: pl.DataFrame) -> pl.Series: ...

    def prepare(self, extract: "Extract") -> Self:
        if extract.cases is None:
            raise InputError("An outcome from a column or a condition needs the table 'cases'.")
        self._happened(extract.cases)
        return self

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        frame = timeline(rows, records).with_columns(happened=self._happened(rows))
        happened = pl.col("happened")
        blank = [("not recorded", happened.is_null())]
        if self.within is None:
            return fixed_window(frame, pl.col("stay_ends"), blank, happened=happened)
        closes = MOMENT + self.within
        unknown = [*outside_window(closes), *blank]
        return fixed_window(frame, closes, unknown, happened=happened, died_first=died_by(closes))

    def _window(self) -> str:
        return f", within {format_duration(self.within)} of the moment" if self.within else ""


class ColumnOutcome(RecordedOutcome):
    column: str

    def columns(self) -> set[str]:
        return {self.column}

    def definition(self) -> str:
        return f"The column '{self.column}' is yes{self._window()}. Unknown where it is blank."

    def _happened(self, rows: pl.DataFrame) -> pl.Series:
        given = column_of(rows, self.column, "The outcome")
        values = to_boolean(given)
        unreadable = values.is_null() & ~map_text(given, is_unknown, pl.Boolean).fill_null(True)
        if unreadable.any():
            first = unreadable.arg_true()[0]
            raise InputError(
                f"The outcome's column '{given.name}' must hold yes/no, 1/0 or true/false, but "
                f"case '{rows['case_id'][first]}' has {given[first]!r} ({unreadable.sum():,} such "
                "rows). Correct them, or define the outcome by a condition, under `where`."
            )
        return values


class ConditionOutcome(RecordedOutcome):
    where: str

    def columns(self) -> set[str]:
        return sql.columns_in(self.where)

    def definition(self) -> str:
        return (
            f"The condition `{without_identifiers(self.where)}` holds{self._window()}. "
            "Unknown where blank values leave it undecided."
        )

    def _happened(self, rows: pl.DataFrame) -> pl.Series:
        holds = sql.evaluate(rows, {"outcome": self.where})["outcome"]
        if holds.dtype != pl.Boolean:
            raise InputError(
                f"The outcome's condition `{self.where}` gives {holds.dtype} values, not true or "
                "false. Write a comparison, such as `icu_days > 1`."
            )
        return holds
