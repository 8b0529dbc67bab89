"""What every fit of a run shares, and the fitted steps of each split."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from periop.dataset.building import stacked
from periop.dataset.part_days import WHOLE_DAY
from periop.dataset.result import Analysis
from periop.evaluation.fitting.splits import Split, patient_codes
from periop.features.base import Feature
from periop.pipeline.steps import StepStates, step_features, step_inputs
from periop.study.schema import Study
from periop.study.validation import Explain, ThresholdRule
from periop.task.arrays import positions


@dataclass(frozen=True)
class Part:
    """A split whose steps have learned from its training rows."""

    split: Split
    states: StepStates
    learned: pl.DataFrame  # the steps' features, for every row


@dataclass(frozen=True)
class Design:
    analysis: Analysis
    patients: np.ndarray
    labels: pl.DataFrame  # a column for each outcome
    thresholds: list[ThresholdRule]
    explain: Explain
    seed: int
    moments: "Design | None" = None  # the same lab days, and after them their part-days

    @classmethod
    def of(cls, study: Study, analysis: Analysis) -> Self:
        labels = pl.DataFrame({name: each["label"] for name, each in analysis.labels.items()})
        patients = patient_codes(analysis.rows)
        earlier = analysis.part_days
        moments = cls.of(study, _followed_by(analysis, earlier)) if earlier else None
        return cls(analysis, patients, labels, study.thresholds, study.explain, study.seed, moments)

    def with_part_days(self, part: Part) -> tuple["Design", Part]:
        """Each side of the split as it is, followed by the part-days of its lab days."""
        earlier, split = self.analysis.part_days, part.split
        if earlier is None or self.moments is None:
            return self, part
        days = positions(earlier.rows[WHOLE_DAY], self.analysis.rows["case_id"])
        train, test = (
            np.append(side, len(self.patients) + np.flatnonzero(np.isin(days, side)))
            for side in (split.train, split.test)
        )
        learned = step_inputs(earlier.plan, part.states, earlier.collected, earlier.rows["case_id"])
        wider = replace(split, train=train, test=test)
        return self.moments, Part(wider, part.states, stacked([part.learned, learned]))

    def day_weights(self) -> np.ndarray:
        """The moments of one lab day share a weight of 1, or the busiest days would rule."""
        return (
            self.analysis.rows.select(1 / pl.len().over("patient_id", "day")).to_series().to_numpy()
        )

    def training_labels(self, split: Split) -> pl.DataFrame:
        labels = self.labels[split.train]
        if split.labels_until is None:
            return labels
        return labels.select(
            pl.when((frame["matures_at"][split.train] <= split.labels_until).fill_null(True))
            .then(labels[name])
            .alias(name)
            for name, frame in self.analysis.labels.items()
        )

    def fit_steps(self, split: Split) -> Part:
        analysis = self.analysis
        keys = analysis.rows[:, ["case_id", "patient_id"]]
        states: dict[str, Any] = {}
        for step in analysis.plan.steps:
            training = keys[split.train].hstack(self.training_labels(split))
            collected = analysis.collected[step.name].join(
                training[:, ["case_id"]], "case_id", "semi", maintain_order="left"
            )
            states[step.name] = step.fit(collected, training, self.seed)
        learned = step_inputs(analysis.plan, states, analysis.collected, keys["case_id"])
        return Part(split, states, learned)

    def features(self, part: Part) -> list[Feature]:
        return self.analysis.features + step_features(self.analysis.plan, part.states)

    def inputs(self, part: Part, rows: np.ndarray) -> pl.DataFrame:
        every = self.analysis.inputs.get_columns() + part.learned.get_columns()
        return pl.DataFrame(every)[rows]


def _followed_by(days: Analysis, earlier: Analysis) -> Analysis:
    keys = ["case_id", "patient_id", "predicted_at", "day"]

    def both(field: str) -> dict[str, pl.DataFrame]:
        others = getattr(earlier, field)
        return {name: stacked([each, others[name]]) for name, each in getattr(days, field).items()}

    return replace(
        days,
        rows=stacked([days.rows[:, keys], earlier.rows[:, keys]]),
        inputs=stacked([days.inputs, earlier.inputs]),
        labels=both("labels"),
        comparators=both("comparators"),
        part_days=None,
    )
