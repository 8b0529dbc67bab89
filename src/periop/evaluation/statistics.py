"""The statistics of a run that every target has, as tidy frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.evaluation.description import describe
from periop.evaluation.pooled import PooledPredictions
from periop.task.targets.base import Target

ALL_OUTCOMES = "all_outcomes"
METRICS_SCHEMA = {
    "outcome": pl.String, "model": pl.String, "metric": pl.String, "value": pl.Float64,
    "low": pl.Float64, "high": pl.Float64, "note": pl.String, "fold_mean": pl.Float64,
    "fold_sd": pl.Float64, "folds_defined": pl.Int64, "repeat_mean": pl.Float64,
    "repeat_sd": pl.Float64,
}  # fmt: skip


@dataclass(frozen=True)
class Counts:
    cases: int
    patients: int
    events: int

    @classmethod
    def of(cls, frame: pl.DataFrame, target: Target) -> Self:
        events = int(target.had_event(frame["label"]).sum())
        return cls(len(frame), frame["patient_id"].n_unique(), events)


@dataclass(frozen=True)
class OutcomeStatistics:
    """Who was studied for one outcome. Each target adds its measures in a subclass."""

    name: str
    target: Target
    labeled: Counts
    held_out: dict[str, Counts]  # by model or comparator
    trained: Counts | None  # where some rows trained and others tested
    unknown_reasons: dict[str, int]
    table_one: pl.DataFrame
    sides: pl.DataFrame  # as `table_one`, "with" meaning tested and "without" trained on
    unlabeled: pl.DataFrame  # as `table_one`, "with" meaning unlabeled


def describe_outcome(pooled: PooledPredictions, outcome: str) -> OutcomeStatistics:
    evidence, described = pooled.evidence, pooled.variables
    target, labels = evidence.study.outcomes[outcome].target, evidence.analysis.labels[outcome]
    label = labels["label"]
    tested = {
        model: pooled.frame(outcome, model).filter(repeat=0)
        for model in evidence.models + evidence.comparators
    }
    unknown = labels.filter(label.is_null())["unknown_reason"].fill_null("no label").value_counts()
    many_unknown = label.null_count() >= SMALLEST_SHOWN_COUNT
    cases = evidence.analysis.rows.select("patient_id", label=label)
    trained, is_tested = None, pl.repeat(None, len(label), dtype=pl.Boolean, eager=True)
    if outcome in evidence.trained and not pooled.cross_validated:
        trained = Counts.of(cases[evidence.trained[outcome]], target)
        is_tested.scatter(evidence.trained[outcome], False)
        is_tested.scatter(tested[evidence.models[0]]["row"], True)
    return OutcomeStatistics(
        name=outcome,
        target=target,
        labeled=Counts.of(cases.drop_nulls(), target),
        held_out={model: Counts.of(frame, target) for model, frame in tested.items()},
        trained=trained,
        unknown_reasons=dict(sorted(unknown.rows(), key=lambda row: (-row[1], row[0]))),
        table_one=describe(described, target.had_event(label)),
        sides=describe(described if trained else [], is_tested),
        unlabeled=describe(described if many_unknown else [], label.is_null()),
    )


@dataclass(frozen=True)
class Agreement:
    """Two outcomes' risks (cases, 2) for the same cases."""

    outcomes: tuple[str, str]
    risks: np.ndarray
    pearson: float
    spearman: float


@dataclass(frozen=True)
class Statistics:
    metrics: pl.DataFrame  # metrics.csv
    outcomes: dict[str, OutcomeStatistics]
    combined: list[str]  # the outcomes that the averages under ALL_OUTCOMES cover
    agreements: list[Agreement]

    def by_target(self) -> dict[str, list[OutcomeStatistics]]:
        kinds: dict[str, list[OutcomeStatistics]] = {}
        for found in self.outcomes.values():
            kinds.setdefault(found.target.kind, []).append(found)
        return kinds
