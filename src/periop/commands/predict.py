"""`periop predict`: risks for new cases."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.core.errors import InputError, count_of
from periop.core.output_files import table_output
from periop.core.parallel import run_jobs
from periop.core.progress import note
from periop.dataset.building import Stopped, TableJob, failures_of, in_file_order
from periop.extract.quality import Quality
from periop.extract.sharding.shards import Shard
from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.pipeline.mismatch import FEWEST_TO_STOP, Tally, mismatches, tally
from periop.pipeline.model import Model
from periop.pipeline.new_data import open_for_model
from periop.pipeline.storage import load_model
from periop.study.loading import study_for_data
from periop.task.cohort import CohortOptions, FlowStep, merge_flows, select


class _Scored(NamedTuple):
    risks: pl.DataFrame
    flow: list[FlowStep]
    quality: Quality
    tally: Tally


@dataclass(frozen=True)
class _ScoringJob:
    model: Model
    cohort: CohortOptions
    explain: bool

    def __call__(self, shard: Shard) -> _Scored | Stopped:
        try:
            return self._scored(shard)
        except InputError as error:
            return TableJob(self.model.manifest.plan, self.cohort, {}, [], False).stopped(
                shard, error
            )

    def _scored(self, shard: Shard) -> _Scored:
        plan = self.model.manifest.plan
        records, quality = shard.load()
        rows, flow = select(plan.rows(records), self.cohort, plan.schedule, timed=plan.timed)
        inputs = self.model.inputs(records, rows)
        risks = self.model.score(rows, inputs, self.explain)
        return _Scored(risks, flow, quality, tally(self.model, inputs))


def predict(
    model: str | Path | Model,
    data: Any,
    output: str | Path | None = None,
    *,
    explain: bool = False,
    anyway: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """One row per case and outcome: case_id, patient_id, outcome, risk, flagged and warnings.

    `data` is a file, a folder, a frame, frames by table, or a study, whose source, derived columns
    and cohort then apply. `explain` adds each risk's range and main factors. `anyway` scores data
    in which a whole column is unlike that of training.
    """
    loaded = load_model(model)
    study = study_for_data(data)
    protect_inputs(output, study, model)
    with table_output(output, overwrite) as write:
        extract = open_for_model(loaded, study)
        job = _ScoringJob(loaded, study.cohort, explain)
        parts = run_jobs(job, extract.shards(), "Scoring", scheduler=scheduler)
        quality = reduce(add, (part.quality for part in parts), extract.quality)
        failures_of(parts).stop(*quality.stopping())
        note_losses(quality)
        frames, flows, _, tallies = zip(*(p for p in parts if isinstance(p, _Scored)), strict=True)
        _check_match(dict(mismatches(loaded, reduce(add, tallies), quality)), anyway)
        risks = in_file_order(pl.concat(frames), extract)
        if explain:
            risks = risks.with_columns(_factors_in_words())
        if loaded.manifest.synthetic:
            risks = risks.with_columns(synthetic_model=True)
        write(risks)
    _say_what_to_know(loaded, risks, merge_flows(flows))
    return risks


def _check_match(found: dict[str, int], anyway: bool) -> None:
    if not anyway and max(found.values(), default=0) >= FEWEST_TO_STOP:
        fix = "Give the data in the units and codes of training; or, if it is, add --anyway."
        raise InputError("\n".join([*found, fix]))
    for text in found:
        note(text)


def _factors_in_words() -> pl.Expr:
    factor = pl.element().struct
    effect = pl.when(factor["log_odds"] > 0).then(pl.lit("raises")).otherwise(pl.lit("lowers"))
    odds = factor["log_odds"].exp().round_sig_figs(3)
    words = pl.format("{} ({} risk, odds x {})", factor["text"], effect, odds)
    return pl.col("factors").list.eval(words).list.join("; ")


def _say_what_to_know(model: Model, risks: pl.DataFrame, flow: list[FlowStep]) -> None:
    if model.manifest.synthetic:
        note(SYNTHETIC_WARNING)
    for step in flow:
        if step.excluded:
            note(f"Not scored: {step.excluded:,} ({step.label}).")
    if warned := risks.drop_nulls("warnings")["case_id"].n_unique():
        cases = count_of(warned, "case")
        note(f"Inputs are unlike those in training for {cases}: see the column `warnings`.")
