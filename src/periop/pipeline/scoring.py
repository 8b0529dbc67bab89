"""The one way from raw tables to predictions and warnings.

Reading rules, derived columns, the cohort check, features, input checks and scores come in that
order, whether the tables are a request in memory (`score_tables`) or an extract in shards
(`score_extract`).
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Generic, TypeVar

import polars as pl

from periop.core.errors import InputError
from periop.core.parallel import run_jobs
from periop.dataset.building import Stopped, TableJob, failures_of
from periop.extract.cleaning.whole_tables import is_layout
from periop.extract.columns import canonical_names, find_column, loose
from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import to_identifier
from periop.extract.quality import DUPLICATE, UNKNOWN_PATIENT, Quality
from periop.extract.reading import Extract, read_records
from periop.extract.records import Records
from periop.extract.sharding.shards import Shard
from periop.pipeline.derived import Deriver, guesses
from periop.pipeline.mismatch import FEWEST_TO_STOP, mismatches, tally
from periop.pipeline.model import Model
from periop.task.arrays import positions
from periop.task.cohort import CohortOptions, FlowStep, merge_flows, select

Kept = TypeVar("Kept")

_ACTIONS = {"dropped": "left out", "missing": "taken as missing"}


@dataclass(frozen=True)
class Scored:
    """Some whole patients at each stage. `predictions` has one outcome after another."""

    records: Records
    quality: Quality
    rows: pl.DataFrame
    inputs: pl.DataFrame
    predictions: pl.DataFrame


def _scored(
    model: Model, records: Records, quality: Quality, rows: pl.DataFrame, explain: bool
) -> Scored:
    inputs = model.inputs(records, rows)
    predictions = model.score(rows, inputs, explain)
    if (failed := predictions["risk"].is_nan()).any():  # it would pass for one below the threshold
        raise InputError(
            f"The model '{model.manifest.model}' gave NaN for case "
            f"'{predictions['case_id'].filter(failed)[0]}'. Check how it treats a missing value."
        )
    return Scored(records, quality, rows, inputs, predictions)


@dataclass(frozen=True)
class _ShardJob(Generic[Kept]):
    model: Model
    cohort: CohortOptions
    keep: Callable[[Scored], Kept]
    explain: bool

    def __call__(self, shard: Shard) -> tuple[Kept, list[FlowStep], Quality] | Stopped:
        plan = self.model.manifest.plan
        try:
            records, quality = shard.load()
            rows, flow = select(plan.rows(records), self.cohort, plan.schedule, timed=plan.timed)
            scored = _scored(self.model, records, quality, rows, self.explain)
            return self.keep(scored), flow, quality
        except InputError as error:
            return TableJob(plan, self.cohort, {}, [], False).stopped(shard, error)


def score_extract(
    model: Model,
    extract: Extract,
    cohort: CohortOptions,
    keep: Callable[[Scored], Kept],
    *,
    explain: bool = False,
    scheduler: str | None = None,
) -> tuple[list[Kept], list[FlowStep], Quality]:
    """Score an extract from `open_for_model`, a shard of patients at a time.

    Args:
        model: The saved model.
        extract: Its new data.
        cohort: Who is scored. The model's own cohort only warns.
        keep: Gives what memory keeps of a shard.
        explain: Whether to add each risk's range and main factors.
        scheduler: The address of a Dask cluster.

    Returns:
        What was kept of each shard, who was left out, and what reading found.
    """
    job = _ShardJob(model, cohort, keep, explain)
    parts = run_jobs(job, extract.shards(), "Scoring", scheduler=scheduler)
    qualities = (part.quality if isinstance(part, Stopped) else part[2] for part in parts)
    quality = reduce(add, qualities, extract.quality)
    if failures := failures_of(parts):
        failures.stop(*quality.stopping())
    kept, flows, _ = zip(*(part for part in parts if not isinstance(part, Stopped)), strict=True)
    return list(kept), merge_flows(flows), quality


def score_tables(
    model: Model,
    frames: Mapping[str, pl.DataFrame],
    reading: ReadingOptions,
    deriver: Deriver,
    choose: Callable[[pl.DataFrame], pl.DataFrame],
    *,
    live: bool = False,
) -> Scored | None:
    """Score and explain a few patients' raw tables, with their cases in the order given.

    Args:
        model: The saved model.
        frames: The tables, as they were sent.
        reading: The model's reading rules, or those for messages.
        deriver: Knows what the caller stated of derived columns.
        choose: Picks the rows to score from those of the schedule.
        live: For a feed, which has no caller to answer: every moment counts, times are exact,
            and a fault in the data does not stop the scoring. Its patients have nothing to do with
            each other, so what reading set aside is left to `notes_by_patient`.

    Returns:
        None if there is no row to score.
    """
    plan = model.manifest.plan
    model.check_tables(frames)
    used = {name: frames[name] for name in {*plan.tables, "cases", "patients"} & set(frames)}
    if "cases" in used:
        used["cases"], sent_ids = _readable(model, used["cases"], reading)
    records, quality = read_records(used, reading, exact_times=live, complete=deriver)
    if not live:
        quality.enforce()
    rows = plan.schedule.eligible(plan.rows(records, every_moment=live))
    if plan.schedule.per_case and rows.height > 1:  # callers may go by position
        rows = rows[positions(rows["case_id"], sent_ids).argsort(kind="stable")]
    if (rows := choose(rows)).is_empty():
        return None
    model.check_columns(rows.columns, plan.predictors)
    _refuse_slips(quality, {*plan.predictors, *deriver.used})
    scored = _scored(model, records, quality, rows, explain=True)
    if live:
        return scored
    notes = reading_notes(model, quality)
    if absent := sorted(model.case_columns.difference(rows.columns)):
        notes.append(f"cases has no {', '.join(absent)}: features that need it are missing")
    if rows.height >= FEWEST_TO_STOP:
        found = mismatches(model, tally(model, scored.inputs, rows), quality)
        notes += [text for text, count in found if count >= FEWEST_TO_STOP]
    return replace(scored, predictions=with_warnings(scored.predictions, notes))


def with_warnings(predictions: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The predictions, each with these warnings after its own."""
    if not notes:
        return predictions
    more = pl.lit("; ".join(each.replace(";", ",") for each in notes))
    return predictions.with_columns(
        warnings=pl.concat_str("warnings", more, separator="; ", ignore_nulls=True)
    )


def reading_notes(model: Model, quality: Quality) -> list[str]:
    """What was set aside in the data as a whole."""
    manifest = model.manifest
    notes = [
        f"{table}, {column}: not read ({issue})"
        if action == "unread"
        else f"{table}, {column}: {count:,} {_ACTIONS[action]} ({issue})"
        for (table, column, issue, action), count in quality.issues.items()
        if action != "kept" and issue != DUPLICATE
        if table != "cases" or model.reads(column)
    ]
    notes += [
        f"{table}: {count:,} {'rows are' if count > 1 else 'row is'} {issue}, by {column}"
        for (table, column, issue, action), count in quality.issues.items()
        if action == "kept" and issue == UNKNOWN_PATIENT
    ]
    for table, names in quality.unmapped.items():
        if new := [name for name in names if name not in manifest.names.get(table, names)]:
            notes.append(f"{table}: names that the model does not know: {', '.join(new[:10])}")
    return notes + guesses(quality)


def notes_by_patient(
    model: Model, frames: Mapping[str, pl.DataFrame], reading: ReadingOptions, ids: Collection[str]
) -> dict[str, list[str]]:
    """The `reading_notes` of some of a feed's patients, as if each had been sent alone."""

    def notes(*chosen: str) -> list[str]:
        own = {name: rows.filter(rows["patient_id"].is_in(chosen)) for name, rows in frames.items()}
        return reading_notes(model, read_records(own, reading, exact_times=True)[1])

    if len(ids) > 1 and not notes(*ids):
        return {}
    return {patient_id: notes(patient_id) for patient_id in ids}


def _readable(
    model: Model, cases: pl.DataFrame, reading: ReadingOptions
) -> tuple[pl.DataFrame, pl.Series]:
    """Without other columns, which could only be refused; and the identifiers, as sent."""
    names = canonical_names(
        "cases", cases.columns, reading.renames("cases"), "cases", new_data=True
    )
    pairs = (each for each in reading.headers("cases").values() if isinstance(each, tuple))
    paired = {loose(header) for pair in pairs for header in pair}
    needed = [
        old
        for old, new in names.items()
        if model.reads(new) or loose(new) in paired or is_layout(new)
    ]
    given = next((cases[old] for old, new in names.items() if new == "case_id"), None)
    ids = to_identifier(pl.Series(range(1, cases.height + 1)) if given is None else given)
    distinct = ids.unique(maintain_order=True) if len(ids) > 1 else ids
    return cases[:, needed or cases.columns], distinct


def _refuse_slips(quality: Quality, needed: set[str]) -> None:
    """A predictor, or what it is derived from, is readable or null: a slip is not an unknown."""
    for table, column, issue, action in quality.issues:
        if table == "cases" and action == "missing" and find_column(column, needed):
            raise InputError(
                f"cases, column '{column}': a value is {issue}. Correct it, or give null."
            )
