"""One pass over the data: outcomes with their counts, leaks, and what would stop a run."""

from dataclasses import dataclass

import polars as pl

from periop.core.errors import InputError
from periop.core.problems import Problem
from periop.core.progress import tracked
from periop.dataset.leaks import screen
from periop.drafting.outcomes import Settings
from periop.drafting.presets import Preset
from periop.extract.columns import find_column, visible
from periop.extract.reading import Extract
from periop.task.cohort import CohortOptions, select
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.registry import label_all, parse_outcomes
from periop.task.schedules.base import KEYS, Schedule
from periop.task.schedules.registry import parse_schedule

_FEWEST_EVENTS = 10


@dataclass(frozen=True)
class DraftOutcome:
    settings: Settings
    events: int
    known: int
    on: bool


@dataclass(frozen=True)
class Survey:
    schedule: Schedule
    columns: pl.DataFrame  # what could be a predictor, one row per prediction
    outcomes: dict[str, DraftOutcome]
    barred: dict[str, str]  # columns that must not be predictors, and why
    problems: list[Problem]


def survey(
    extract: Extract, candidates: dict[str, Settings], asked: bool, preset: Preset
) -> Survey:
    """An outcome that does not work is dropped, unless it was `asked` for."""
    schedule = parse_schedule(preset.moment or _moment(extract))
    outcomes: dict[str, Outcome] = {}
    unready: dict[str, str] = {}
    for name, settings in candidates.items():
        try:
            outcomes[name] = parse_outcomes({name: settings})[name].prepare(extract)
        except InputError as error:
            if asked and "kind" not in settings:
                raise
            if asked:  # the fix, such as naming a test, is made in the study
                unready[name] = str(error)
    shards, parts, labeled = extract.shards(), [], []
    quality = extract.quality
    for shard in tracked(shards, "Reading the data"):
        records, found = shard.load()
        quality += found
        rows = schedule.rows(records)
        if preset.cohort:
            rows, _ = select(rows, CohortOptions(where=preset.cohort), schedule)
        parts.append(rows)
        labeled.append(label_all(outcomes, rows, records))
    problems = [Problem("", name, issue) for name, issue in unready.items()] + quality.stopping()

    rows = pl.concat(parts)
    columns = rows[:, visible(rows.columns)].drop(*KEYS, "encounter_id", strict=False)
    # Reading makes `weight` in kg beside `Weight (lbs)`, and one of the two is enough.
    headers = extract.headers("cases")
    twins = (new for new, old in headers.items() if new != old and headers.get(old) == old)
    columns = columns.drop(twins, strict=False)
    if "asa_emergency" in columns.columns:  # made from `asa`, and may say nothing new
        marked, others = columns["asa_emergency"], columns.drop("asa_emergency")
        if not marked.any() or any(marked.equals(each, check_dtypes=True) for each in others):
            columns = others
    if not schedule.per_case:
        columns = columns.select(name for name in ("age", "sex") if name in columns.columns)
    labels = {name: pl.concat([part[name]["label"] for part in labeled]) for name in outcomes}
    on = list(outcomes) if asked else _worth_running(labels, candidates)
    barred = screen(columns, {name: labels[name] for name in on}, rows["patient_id"])
    if "died_in_hospital" in columns.columns:
        barred.setdefault("died_in_hospital", "is known only at discharge")
    for name in on:
        for column in filter(
            None, (find_column(c, columns.columns) for c in outcomes[name].columns())
        ):
            barred[column] = f"defines the outcome '{name}'"
    drafted = {
        name: DraftOutcome(candidates[name], int(label.sum()), label.count(), name in on)
        for name, label in labels.items()
        if label.count() or asked
    }
    drafted |= {name: DraftOutcome(candidates[name], 0, 0, on=True) for name in unready}
    return Survey(schedule, columns, drafted, barred, problems)


def _moment(extract: Extract) -> str:
    if extract.cases is None:
        return "lab_day"
    times = [name for name in ("end", "start", "admitted") if name in extract.cases.columns]
    if times == ["admitted"] and extract.tables - {"cases", "patients"}:
        return "admitted + 24h"  # as for the sources whose cases are stays
    return "start" if times[:1] == ["start"] else "end"


def _worth_running(labels: dict[str, pl.Series], settings: dict[str, Settings]) -> list[str]:
    """Those worked out by periop that have enough events; else the first that has any."""
    rarer = {name: min(label.sum(), label.count() - label.sum()) for name, label in labels.items()}
    enough = [name for name in labels if rarer[name] >= _FEWEST_EVENTS]
    worked_out = [name for name in enough if "kind" in settings[name]]
    return worked_out or (enough + [name for name in labels if rarer[name]])[:1]
