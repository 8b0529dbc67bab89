"""What every fit of a run shares, and the fitted steps of each split."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from periop.analysis.result import Analysis
from periop.deployment.steps import StepStates, step_features, step_inputs
from periop.experiment.splits import Split, patient_codes
from periop.features.base import Feature
from periop.study.schema import Study
from periop.study.validation import Explain, ThresholdRule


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

    @classmethod
    def of(cls, study: Study, analysis: Analysis) -> Self:
        labels = pl.DataFrame({name: each["label"] for name, each in analysis.labels.items()})
        patients = patient_codes(analysis.rows)
        return cls(analysis, patients, labels, study.thresholds, study.explain, study.seed)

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
