"""What every outcome has, and the checks of an extract that several share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import polars as pl
from pydantic import BeforeValidator

from periop.core.errors import InputError, suggestion
from periop.core.options import Options
from periop.extract.columns import find_column
from periop.extract.records import TIME, Records
from periop.task.targets.base import Target
from periop.task.targets.binary import BINARY

if TYPE_CHECKING:
    from periop.extract.reading import Extract

# What an outcome reports beside the label. docs/outcomes.md says what each column means.
FOLLOW_UP = {
    "unknown_reason": pl.lit(None, pl.String),
    "matures_at": pl.lit(None, TIME),
    "died_first": pl.lit(False),
    "event_at": pl.lit(None, TIME),
    "watched_until": pl.lit(None, TIME),
    "died_at": pl.lit(None, TIME),
}

# Lets a setting that takes a list be given one item, bare.
AS_LIST = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class Outcome(Options):
    """What follows the moment of prediction. Its fields are its settings in a study."""

    @property
    def target(self) -> Target:
        """The kind of answer that it asks for."""
        return BINARY

    def columns(self) -> set[str]:
        """The columns of cases that give the outcome away, and so are never predictors."""
        return set()

    def reads(self) -> set[str]:
        """The tables besides cases that its labels come from."""
        return set()

    def prepare(self, extract: "Extract") -> Self:
        """Check the whole extract, and settle whatever its shards must agree on.

        Args:
            extract: The study's data, opened.
        """
        return self

    @abstractmethod
    def definition(self) -> str:
        """The rule in words, for the report."""

    @abstractmethod
    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        """What happened after each row's moment. `window.fixed_window` makes such a frame.

        Args:
            rows: The predictions of some whole patients, with `predicted_at` and their cases.
            records: Those patients' tables, not cut in time.

        Returns:
            For each row, the target's columns, and as many of `FOLLOW_UP` as the outcome knows.
        """


def column_of(cases: pl.DataFrame | None, name: str, user: str) -> pl.Series:
    present = [] if cases is None else cases.columns
    if cases is None or (found := find_column(name, present)) is None:
        raise InputError(
            f"{user} needs the column '{name}' of cases, which is not there. "
            f"{suggestion(name, present)}"
        )
    return cases[found]


def require_columns(cases: pl.DataFrame | None, names: Iterable[str], user: str) -> None:
    for name in names:
        column_of(cases, name, user)


def require_table(extract: "Extract", table: str, user: str) -> None:
    if table not in extract.tables:
        raise InputError(f"{user} needs the table '{table}', which the extract does not have.")
