"""Score new data shard by shard, and keep only what the checks need."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from periop.core.errors import InputError
from periop.extract.columns import KEY, NAME
from periop.extract.quality import Quality
from periop.extract.reading import Extract
from periop.extract.records import Records
from periop.pipeline.mismatch import FAR
from periop.pipeline.model import Model
from periop.pipeline.row_checks import outside_cohort
from periop.pipeline.scoring import Scored, score_extract
from periop.task.cohort import CohortOptions
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.registry import label_all
from periop.task.outcomes.timeline import local_month

_NAMES = pl.Schema({"table": pl.String, "name": pl.String, "month": pl.Date, "keys": pl.Int64})
_LEVELS = pl.Schema(
    {"feature": pl.String, "month": pl.Date}
    | dict.fromkeys(("recorded", "patients", "far_below", "far_above"), pl.Int64)
)


@dataclass(frozen=True)
class Observed:
    """`rows`, `inputs`, `risks` and each frame of `labels` have one row per prediction."""

    rows: pl.DataFrame  # case_id, patient_id, predicted_at, month (both null without real dates)
    inputs: pl.DataFrame  # the predictors and the most important features
    risks: pl.DataFrame  # a column for each outcome
    labels: dict[str, pl.DataFrame]
    names: pl.DataFrame  # by month, how many patients or cases had each test, signal or drug
    levels: pl.DataFrame  # by month, how many latest values lie far from those of development
    quality: Quality
    outside: Counter[str] = field(default_factory=Counter)  # rows, by the cohort's condition


@dataclass(frozen=True)
class _Job:
    model: Model
    outcomes: Mapping[str, Outcome]
    dated: bool

    def __call__(self, scored: Scored) -> Observed:
        manifest, records, rows = self.model.manifest, scored.records, scored.rows
        inputs, risks = scored.inputs, scored.predictions[:, ["outcome", "risk"]]
        moment = self._if_real(pl.col("predicted_at"))
        keys = rows.select("case_id", "patient_id", predicted_at=moment).with_columns(
            month=local_month("predicted_at", records.timezone)
        )
        month = self._if_real(local_month("time", records.timezone))
        names = (_names(records, table, month) for table in manifest.names)
        return Observed(
            keys,
            inputs[:, manifest.input_checks.watched],
            pl.DataFrame({name: risks.filter(outcome=name)["risk"] for name in manifest.outcomes}),
            label_all(self.outcomes, rows, records),
            pl.concat([_NAMES.to_frame(), *names]),
            _levels(self.model, inputs, keys),
            scored.quality,
            Counter({key: len(own) for key, own in outside_cohort(rows, manifest.cohort).items()}),
        )

    def _if_real(self, time: pl.Expr) -> pl.Expr:
        """Data with made-up dates is judged whole, like data with none."""
        return time if self.dated else pl.when(time.is_null()).then(time)


def observe(
    model: Model, extract: Extract, cohort: CohortOptions, outcomes: Mapping[str, Outcome]
) -> Observed:
    parts, _, quality = score_extract(model, extract, cohort, _Job(model, outcomes, extract.dated))
    if not (filled := [part for part in parts if part.rows.height]):
        raise InputError("There is no case to monitor. Check `data` and `cohort`.")
    rows = pl.concat(part.rows for part in filled)
    order = rows.select(pl.arg_sort_by("case_id", "predicted_at")).to_series()
    return Observed(
        rows[order],
        pl.concat(part.inputs for part in filled)[order],
        pl.concat(part.risks for part in filled)[order],
        {name: pl.concat(part.labels[name] for part in filled)[order] for name in outcomes},
        _totals([part.names for part in parts], "table", "name", "month"),
        _totals([part.levels for part in parts], "feature", "month"),
        quality,
        sum((part.outside for part in parts), Counter()),
    )


def _totals(frames: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(frames).group_by(keys).sum().sort(keys)


def _names(records: Records, table: str, month: pl.Expr) -> pl.DataFrame:
    counts = (
        getattr(records, table)
        .group_by(name=NAME[table], month=month)
        .agg(keys=pl.col(KEY[table]).n_unique())
    )
    return counts.select(pl.lit(table).alias("table"), pl.all()).cast(_NAMES)


def _levels(model: Model, inputs: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    manifest, counts, value = model.manifest, [], pl.col("value")
    for name, then in manifest.profile.items():
        measured = name.endswith("_last") or name in manifest.plan.predictors
        repeats = "_preop_" in name and name.replace("_preop_", "_") in manifest.profile
        if repeats or not (measured and then.edges and then.edges[0] > 0):
            continue
        counts.append(
            keys.lazy()
            .with_columns(value=inputs[name].to_physical().cast(pl.Float64), feature=pl.lit(name))
            .drop_nulls("value")
            .group_by("feature", "month")
            .agg(
                recorded=pl.len(),
                patients=pl.col("patient_id").n_unique(),
                far_below=(value < then.edges[0] / FAR).sum(),
                far_above=(value > then.edges[-1] * FAR).sum(),
            )
            .cast(_LEVELS)
        )
    return pl.concat([_LEVELS.to_frame().lazy(), *counts]).collect()
