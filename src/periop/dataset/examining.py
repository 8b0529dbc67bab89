"""Build as much of a study's table as can be built, going on past every problem."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import polars as pl

from periop.core.parallel import run_jobs
from periop.dataset.building import TableJob, built_shards, whole_analysis
from periop.dataset.coverage import coverage, merge_coverage
from periop.dataset.failures import Failures, readable_tables
from periop.dataset.preparing import plan_of, try_inputs, with_entries_prepared
from periop.dataset.result import Analysis
from periop.extract.columns import find_column
from periop.extract.quality import Quality
from periop.extract.reading import Extract
from periop.extract.records import TABLES
from periop.extract.sharding.shards import Shard
from periop.study.schema import Study


@dataclass(frozen=True)
class Examination:
    """For showing problems, never for results: whatever failed is left out of it."""

    study: Study  # prepared, and without the entries that failed
    extract: Extract
    shards: list[Shard]
    failures: Failures
    quality: Quality
    coverage: pl.DataFrame
    analysis: Analysis | None  # None where not even the rows can be made


def examine(study: Study, extract: Extract) -> Examination:
    """`extract` was opened without `strict`. Sound data is read once."""
    shards, lost_columns = extract.shards(), _lost_columns(study, extract)
    unread = {stop.table for stop in extract.quality.stops}.intersection(TABLES) - extract.tables
    failures = Failures({("tables", table): [] for table in sorted(unread)})
    study = with_entries_prepared(study, extract, failures)
    try_inputs(study, extract, failures)
    tried = None
    while tried != set(failures.by_entry):  # else the next attempt would fail alike
        study = failures.sound_entries(study, extract.tables)
        subgroups = [name for name in study.subgroups if not find_column(name, lost_columns)]
        study, tried = study.model_copy(update={"subgroups": subgroups}), set(failures.by_entry)
        analysis = _attempt(study, extract, shards, failures)
        if analysis is not None:
            assert analysis.coverage is not None
            failures.excuse(lost_columns)
            return Examination(
                study, extract, shards, failures, analysis.quality, analysis.coverage, analysis
            )
        lost = failures.lost_tables()
        shards = [
            replace(shard, parts={t: part for t, part in shard.parts.items() if t not in lost})
            for shard in shards
        ]
    qualities, counts, others = zip(*run_jobs(_survey, shards, "Reading"), strict=True)
    for other in others:
        failures.include(other)
    failures.excuse(lost_columns)
    quality = reduce(add, qualities, extract.quality)
    covered = merge_coverage(list(counts), extract.dated)
    return Examination(study, extract, shards, failures, quality, covered, None)


def _lost_columns(study: Study, extract: Extract) -> set[str]:
    """Columns of cases that a problem in reading left out or blank, by each of their names."""
    stops = [stop for stop in extract.quality.stops if stop.table in ("cases", "patients")]
    if not stops or extract.cases is None:
        return set()
    named = {stop.column for stop in stops if stop.column} | set(study.derive)
    filled = [column.name for column in extract.cases if column.count()]
    lost = {name for name in named if not find_column(name, filled)}
    return lost | {old for new, old in extract.headers("cases").items() if new in lost}


def _attempt(
    study: Study, extract: Extract, shards: list[Shard], failures: Failures
) -> Analysis | None:
    with failures.of("plan"):
        plan = plan_of(study, extract)
        job = TableJob(plan, study.cohort, study.outcomes, study.comparators, False, True)
        parts, stopped, quality = built_shards(job, extract, shards)
        failures.include(stopped)
        if not stopped:
            return whole_analysis(parts, quality, extract)
    return None


def _survey(shard: Shard) -> tuple[Quality, pl.DataFrame, Failures]:
    records, quality = readable_tables(shard, failures := Failures())
    return quality, coverage(records), failures
