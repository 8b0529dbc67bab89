"""Who is predicted for, with every exclusion counted for the flow diagram."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from periop.core.disclosure import without_identifiers
from periop.core.errors import InputError
from periop.core.options import Options
from periop.extract.columns import find_column
from periop.extract.sql import columns_in, meets
from periop.task.schedules.base import Schedule
from periop.task.schedules.lab_days import LabDays

_COMMENT = re.compile(r"\s+--\s[^\n]*")


class CohortOptions(Options):
    """`where` is one SQL condition, a list of them, or a mapping from a label to each."""

    where: str | tuple[str, ...] | dict[str, str] = ()
    skip_absent: bool = False  # pass over a condition on a column that cases lacks
    first_case: Literal["patient", "encounter"] | None = None
    lab_days: LabDays = LabDays()

    def conditions(self) -> dict[str, str]:
        """By the label of those whom each leaves out."""
        if isinstance(self.where, dict):
            return self.where
        listed = [self.where] if isinstance(self.where, str) else self.where
        labels = [f"Not meeting: {without_identifiers(_COMMENT.sub('', each))}" for each in listed]
        # Two conditions that differ only in whom they name still need a label each.
        return {
            label + " " * labels[:place].count(label): condition
            for place, (label, condition) in enumerate(zip(labels, listed, strict=True))
        }


@dataclass(frozen=True)
class FlowStep:
    label: str
    excluded: int
    remaining: int


def select(
    rows: pl.DataFrame, options: CohortOptions, schedule: Schedule, *, timed: bool = False
) -> tuple[pl.DataFrame, list[FlowStep]]:
    """The eligible rows of some whole patients. `timed`: the features need each row's moment."""
    # Where each of a case's moments is a row, it is those that are counted.
    noun = "moment" if schedule.per_case and schedule.several_moments else schedule.noun
    flow = [FlowStep(f"{noun.capitalize()}s", 0, rows.height)]

    def keep(label: str, eligible: pl.Series | pl.Expr) -> None:
        nonlocal rows
        rows = rows.filter(eligible)
        flow.append(FlowStep(label, flow[-1].remaining - rows.height, rows.height))

    for label, met in schedule.requirements(timed).items():
        keep(label, met)
    for label, condition in options.conditions().items():
        if not options.skip_absent or _has_columns(rows, condition):
            keep(label, meets(rows, condition, "cohort.where").fill_null(False))
    if within := options.first_case:
        keep(f"Not the {within}'s first case", _is_first(rows, within, schedule))
    return rows, flow


def merge_flows(flows: Iterable[list[FlowStep]]) -> list[FlowStep]:
    return [
        FlowStep(same[0].label, sum(s.excluded for s in same), sum(s.remaining for s in same))
        for same in zip(*flows, strict=True)
    ]


def _has_columns(rows: pl.DataFrame, condition: str) -> bool:
    return all(find_column(name, rows.columns) for name in columns_in(condition))


def _is_first(rows: pl.DataFrame, within: str, schedule: Schedule) -> pl.Expr:
    groups = [pl.col("patient_id")]
    if within == "encounter":
        if "encounter_id" not in rows.columns:
            raise InputError("cohort.first_case: `encounter` needs an `encounter_id` in cases.")
        # A case without an encounter is one of its own.
        alone = pl.when(pl.col("encounter_id").is_null()).then("case_id")
        groups += [pl.col("encounter_id"), alone]
    times = ["predicted_at"]
    if schedule.per_case:
        times = [name for name in ("start", "end", "admitted") if name in rows.columns]
    if not times:
        raise InputError("cohort.first_case needs a `start` in cases, to tell which came first.")
    earliest = pl.col("case_id").sort_by(pl.coalesce(times), "case_id", nulls_last=True).first()
    return pl.col("case_id") == earliest.over(groups)
