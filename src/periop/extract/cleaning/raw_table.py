"""Cases or patients on their way to being typed: what is blanked or refused is counted here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsInt

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.cleaning.learned import Learned
from periop.extract.options import ReadingOptions
from periop.extract.parsing.conventions import Conventions, first_place
from periop.extract.quality import Action, Quality


@dataclass
class RawTable:
    """The untyped rows, and what their columns have shown so far."""

    table: str
    frame: pl.DataFrame
    origin: str
    options: ReadingOptions
    quality: Quality
    headers: Mapping[str, str] = field(default_factory=dict)  # each column's name in the file
    new_data: bool = False
    exact_times: bool = False
    learned: Learned = field(default_factory=Learned)
    conventions: Conventions = field(default_factory=Conventions)
    # The values as the file coded them, where they were changed: conditions may ask for those.
    coded: dict[str, pl.Series] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)  # of columns whose unit was changed

    def count(
        self, column: str, issue: str, action: Action, rows: SupportsInt, **details: Any
    ) -> None:
        self.quality.count(self.table, column, issue, action, rows, **details)

    def blank(self, column: pl.Series, where: pl.Series, issue: str, **details: Any) -> pl.Series:
        """The column without the chosen values, which are counted."""
        if not where.any():
            return column
        where = where.fill_null(False)
        given = self.frame[column.name].filter(where)
        self.count(column.name, issue, "missing", len(given), values=given, **details)
        return column.clone().scatter(where.arg_true(), None)

    def refuse(
        self, column: str, where: pl.Series, issue: str, fix: str, setting: str = ""
    ) -> ProblemError:
        rows = self.frame.with_columns(where.alias("__wrong")).lazy()
        place = first_place(rows, column, pl.col("__wrong"), self.origin)
        count = int(where.sum())
        return ProblemError(
            Problem(self.table, column, f"{place} {issue}", count, "stops", fix, setting)
        )

    def names_of(self, name: str) -> list[str]:
        return [name, self.headers.get(name, name)]

    def without_strays(
        self, typed: pl.Series, where: pl.Series, issue: str, own: bool
    ) -> pl.Series:
        """Strays are counted; a column of periop's own that is mostly strays is something else."""
        if own and where.sum() > typed.count() - (where & typed.is_not_null()).sum():
            raise self.not_periops(typed.name, where, f"is {issue}, like most of its column.")
        return self.blank(typed, where, issue)

    def not_periops(self, name: str, where: pl.Series, issue: str) -> ProblemError:
        rename = f"{{my_{name}: {name}}}"
        rename = rename if self.table == "cases" else f"{{{self.table}: {rename}}}"
        setting = f"columns: {rename}  # if it is not periop's '{name}'"
        return self.refuse(name, where, issue, "Correct or blank it.", setting)
