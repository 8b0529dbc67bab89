"""Build the analysis table: each shard of patients apart, then all in one order."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import polars as pl

from periop.core.cache import cache_folder
from periop.core.errors import InputError
from periop.core.parallel import finished_jobs
from periop.dataset.coverage import coverage, merge_coverage
from periop.dataset.failures import Failures, readable_tables, try_entries
from periop.dataset.predictors import column_named
from periop.dataset.preparing import plan_of, try_inputs, with_entries_prepared
from periop.dataset.result import Analysis
from periop.extract.quality import Quality
from periop.extract.reading import Extract, open_extract
from periop.extract.records import Records
from periop.extract.sharding.shards import Shard
from periop.features.plan import FeaturePlan
from periop.scores.base import Comparator
from periop.study.schema import Study
from periop.task.cohort import CohortOptions, FlowStep, merge_flows, select
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.registry import label_all


@dataclass(frozen=True)
class Stopped:
    """What a shard gives in place of its rows when a part of the job cannot be done."""

    failures: Failures
    quality: Quality


@dataclass(frozen=True)
class TableJob:
    """What each shard of patients goes through."""

    plan: FeaturePlan
    cohort: CohortOptions
    outcomes: Mapping[str, Outcome]
    comparators: list[Comparator]
    interim: bool
    with_coverage: bool = False

    def __call__(self, shard: Shard) -> Analysis | Stopped:
        try:
            return self._analysis(shard)
        except InputError as error:
            return self.stopped(shard, error)

    def stopped(self, shard: Shard, error: InputError) -> Stopped:
        """Go over a shard again, one entry at a time, to find all that `error` is the first of."""
        failures = Failures()
        records, quality = readable_tables(shard, failures)
        try_entries(records, failures, self.plan, self.cohort, self.outcomes, self.comparators)
        if not failures:
            with failures.of("table"):
                raise error
        return Stopped(failures, quality)

    def _analysis(self, shard: Shard) -> Analysis:
        records, quality = shard.load()
        rows, flow = select(
            self.plan.rows(records), self.cohort, self.plan.schedule, timed=self.plan.timed
        )
        table = self._table(records, rows, flow, quality)
        if self.with_coverage:
            table = replace(table, coverage=coverage(records))
        if not self.interim or (earlier := self.plan.interim_rows(records, rows)) is None:
            return table
        return replace(table, interim=self._table(records, earlier, [], Quality()))

    def _table(
        self, records: Records, rows: pl.DataFrame, flow: list[FlowStep], quality: Quality
    ) -> Analysis:
        known = self.plan.known(records, rows)
        inputs, collected = self.plan.inputs(known), self.plan.collect(known)
        scores = {each.name: each.score(known, rows) for each in self.comparators}
        quality.issues.update(known.counts)  # type: ignore[arg-type]
        labels = label_all(self.outcomes, rows, records)
        return Analysis(rows, inputs, [], labels, scores, collected, self.plan, flow, quality)


def open_study(study: Study, *, strict: bool = True) -> Extract:
    return open_extract(study, cache=cache_folder(study.folder), strict=strict)


def prepared(study: Study, extract: Extract) -> Study:
    """The study with whatever its outcomes and comparators leave to the data settled."""
    failures = Failures()
    study = with_entries_prepared(study, extract, failures)
    failures.stop()
    return study


def open_prepared(study: Study) -> tuple[Study, Extract]:
    """A prepared study and its extract. A stop names its wrong predictors and features too."""
    extract, failures = open_study(study), Failures()
    study = with_entries_prepared(study, extract, failures)
    if failures:
        try_inputs(study, extract, failures)
        failures.stop(*extract.quality.stops)
    return study, extract


def build_analysis(study: Study, scheduler: str | None = None) -> Analysis:
    return analyze(*open_prepared(study), scheduler=scheduler, interim=True)


def analyze(
    study: Study,
    extract: Extract,
    plan: FeaturePlan | None = None,
    scheduler: str | None = None,
    *,
    interim: bool = False,
    kept: Callable[[Analysis], Analysis] = lambda part: part,
) -> Analysis:
    """`study` is already prepared. `plan` is a saved model's, in place of the study's own.

    `interim` adds the schedule's interim rows. `kept` is what memory keeps of a shard.
    """
    if plan is None:
        try:
            plan = plan_of(study, extract)
        except InputError:
            try_inputs(study, extract, failures := Failures())
            failures.stop(*extract.quality.stops)
            raise
    replays = interim and study.schedule.several_moments
    job = TableJob(plan, study.cohort, study.outcomes, study.comparators, replays)
    parts, failures, quality = built_shards(job, extract, extract.shards(), scheduler, kept)
    failures.stop(*quality.stopping())
    whole = whole_analysis(parts, quality, extract)
    refuse_no_cases(whole.flow)
    return whole


def built_shards(
    job: TableJob,
    extract: Extract,
    shards: list[Shard],
    scheduler: str | None = None,
    kept: Callable[[Analysis], Analysis] = lambda part: part,
) -> tuple[list[Analysis], Failures, Quality]:
    """The finished shards, what stopped the others, and the counts of all."""
    finished = finished_jobs(job, shards, "Building the table", scheduler=scheduler)
    numbered = sorted(
        (n, kept(part) if isinstance(part, Analysis) else part) for n, part in finished
    )
    results = [result for _, result in numbered]
    quality = reduce(add, (result.quality for result in results), extract.quality)
    return [each for each in results if isinstance(each, Analysis)], failures_of(results), quality


def failures_of(results: Iterable[object]) -> Failures:
    """What stopped any of the shards that gave these results."""
    failures = Failures()
    for result in results:
        if isinstance(result, Stopped):
            failures.include(result.failures)
    return failures


def refuse_no_cases(flow: list[FlowStep]) -> None:
    if not flow[-1].remaining:
        steps = "; ".join(f"{step.label}: {step.excluded or step.remaining:,}" for step in flow)
        raise InputError(f"No case is left to predict for ({steps}). Check `data` and `cohort`.")


def whole_analysis(parts: list[Analysis], quality: Quality, extract: Extract) -> Analysis:
    """The shards' tables as one. `parts` is emptied, so that memory never holds both twice."""
    whole = replace(joined(parts), flow=merge_flows(part.flow for part in parts), quality=quality)
    whole = replace(whole, dated=extract.dated)
    if counts := [part.coverage for part in parts if part.coverage is not None]:
        whole = replace(whole, coverage=merge_coverage(counts, extract.dated))
    if earlier := [part.interim for part in parts if part.interim]:
        whole = replace(whole, interim=_in_fixed_order(joined(earlier), False))
    parts.clear()
    return _in_fixed_order(whole, extract.numbered)


def joined(parts: list[Analysis]) -> Analysis:
    """The rows of all these tables, one after another and without a copy."""
    parts = [part for part in parts if part.rows.height] or parts[:1]

    def by_name(field: str) -> dict[str, pl.DataFrame]:
        each = [getattr(part, field) for part in parts]
        return {name: stacked([frames[name] for frames in each]) for name in each[0]}

    return replace(
        parts[0],
        rows=stacked([part.rows for part in parts]),
        inputs=stacked([part.inputs for part in parts]),
        features=parts[0].features or parts[0].plan.features(),
        labels=by_name("labels"),
        comparators=by_name("comparators"),
        collected=by_name("collected"),
        interim=None,
    )


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if not frames[0].width:
        return pl.DataFrame(height=sum(frame.height for frame in frames))
    return pl.concat(frames, rechunk=False)


def _in_fixed_order(analysis: Analysis, numbered: bool) -> Analysis:
    """An order that no file's order changes: row numbers give way to the rows' contents."""
    collected = {
        name: frame.sort("prediction_id", maintain_order=True)
        for name, frame in analysis.collected.items()
    }
    analysis, rows = replace(analysis, collected=collected), analysis.rows
    keys = ["prediction_id"]
    if numbered:
        given_patients = not rows["patient_id"].equals(rows["case_id"])
        keys = rows.drop("prediction_id", "case_id", *["patient_id"] * (not given_patients)).columns
    elif rows["prediction_id"].is_sorted():
        return analysis
    order = rows.select(pl.arg_sort_by(rows[key] for key in keys)).to_series()
    return replace(
        analysis,
        rows=rows[order],
        inputs=analysis.inputs[order] if analysis.inputs.width else analysis.inputs,
        labels={name: frame[order] for name, frame in analysis.labels.items()},
        comparators={name: frame[order] for name, frame in analysis.comparators.items()},
    )


def public_table(study: Study, analysis: Analysis) -> pl.DataFrame:
    """Keys, outcomes, predictors (as the study spells them) and features."""
    columns = analysis.rows[:, ["case_id", "patient_id", "predicted_at"]].get_columns()
    for name, frame in analysis.labels.items():
        columns.append(frame["label"].alias(name))
        if "stage" in frame.columns:
            columns.append(frame["stage"].alias(f"{name}_stage"))
    spelled = {column_named(name, study, analysis.rows.columns): name for name in study.predictors}
    columns += [each.alias(spelled.get(each.name, each.name)) for each in analysis.inputs]
    taken: set[str] = set()
    for column in columns:
        if column.name in taken:
            raise InputError(
                f"The table would have two columns named '{column.name}'. "
                "Rename the outcome, or remove the predictor."
            )
        taken.add(column.name)
    return pl.DataFrame(columns)


def in_file_order(frame: pl.DataFrame, extract: Extract) -> pl.DataFrame:
    """Rows in the order of their cases in the file. Those that no file lists go by name."""
    ids, order = frame["case_id"], extract.case_order
    if order is None:
        return frame if ids.is_sorted() else frame.sort("case_id", maintain_order=True)
    listed = order.unique(maintain_order=True).to_frame("case_id").with_row_index("place")
    places = ids.to_frame().join(listed, "case_id", "left", maintain_order="left")
    rows = places.select(pl.arg_sort_by("place", "case_id", maintain_order=True)).to_series()
    return frame if rows.is_sorted() else frame[rows]
