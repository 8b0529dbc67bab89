"""What every outcome has, and the one place where labels become unknown."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

import polars as pl
from pydantic import BeforeValidator

from periop.core.errors import InputError, suggestion
from periop.core.options import Options
from periop.extract.columns import find_column
from periop.extract.records import Records

if TYPE_CHECKING:
    from periop.extract.reading import Extract

# Why a label is unknown, with the condition under which it is. The first that holds is reported.
Unknown = tuple[str, pl.Expr]

# Lets a setting that takes a list be given one item, bare.
AS_LIST = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class Outcome(Options):
    """A yes-or-no event after the moment of prediction."""

    def columns(self) -> set[str]:
        """The columns of cases that give the outcome away, and so are never predictors."""
        return set()

    def prepare(self, extract: "Extract") -> Self:
        """Check the whole extract, and settle whatever its shards must agree on."""
        return self

    @abstractmethod
    def definition(self) -> str:
        """The rule in words, for the report."""

    @abstractmethod
    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        """For each row: label, unknown_reason, matures_at and died_first."""


def verdict(
    frame: pl.DataFrame,
    event: pl.Expr,
    unknown: Sequence[Unknown],
    matures_at: pl.Expr,
    died_first: pl.Expr,
) -> pl.DataFrame:
    """The frame that `Outcome.label` returns."""
    reason = pl.coalesce(pl.when(condition).then(pl.lit(text)) for text, condition in unknown)
    return frame.with_columns(
        label=pl.when(reason.is_null()).then(event.fill_null(False)).cast(pl.Int8),
        unknown_reason=reason,
        matures_at=matures_at,
        died_first=died_first.fill_null(False),
    ).select("label", "unknown_reason", "matures_at", "died_first")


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
