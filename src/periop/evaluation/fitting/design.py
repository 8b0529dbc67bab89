"""What every fit of a run shares, and the fitted steps of each split."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from periop.dataset.building import joined, stacked
from periop.dataset.result import Analysis
from periop.evaluation.fitting.splits import Split, patient_codes
from periop.features.base import Feature
from periop.pipeline.steps import StepStates, step_features, step_inputs
from periop.study.schema import Study
from periop.study.validation import Explain, ThresholdRule
from periop.task.outcomes.base import Outcome
from periop.task.targets.base import Target


@dataclass(frozen=True)
class PreparedSplit:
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
    outcomes: dict[str, Outcome]
    moments: "Design | None" = None  # where a case has several: the same rows, then interim ones

    @classmethod
    def of(cls, study: Study, analysis: Analysis) -> Self:
        labels = pl.DataFrame({name: each["label"] for name, each in analysis.labels.items()})
        patients = patient_codes(analysis.rows)
        design = cls(
            analysis, patients, labels, study.thresholds, study.explain, study.seed, study.outcomes
        )
        if analysis.interim:
            return replace(design, moments=cls.of(study, joined([analysis, analysis.interim])))
        return replace(design, moments=design) if study.schedule.several_moments else design

    @property
    def targets(self) -> dict[str, Target]:
        return {name: self.outcomes[name].target for name in self.labels.columns}

    def with_every_moment(self, prepared: PreparedSplit) -> tuple["Design", PreparedSplit]:
        """Each side of the split as it is, followed by the interim rows of its cases."""
        earlier, split = self.analysis.interim, prepared.split
        if earlier is None or self.moments is None:
            return self, prepared
        cases, own = earlier.rows["case_id"], self.analysis.rows["case_id"]
        train, test = (
            np.append(side, len(own) + np.flatnonzero(cases.is_in(own[side].implode())))
            for side in (split.train, split.test)
        )
        ids = earlier.rows["prediction_id"]
        learned = step_inputs(earlier.plan, prepared.states, earlier.collected, ids)
        wider = replace(split, train=train, test=test)
        return self.moments, PreparedSplit(
            wider, prepared.states, stacked([prepared.learned, learned])
        )

    def weights(self) -> np.ndarray:
        """What each row counts for in a fit, where a case has several moments."""
        return self.analysis.plan.schedule.weights(self.analysis.rows).to_numpy()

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

    def fit_steps(self, split: Split) -> PreparedSplit:
        analysis = self.analysis
        keys = analysis.rows[:, ["prediction_id", "patient_id"]]
        states: dict[str, Any] = {}
        for step in analysis.plan.steps:
            training = keys[split.train].hstack(self.training_labels(split))
            collected = analysis.collected[step.name].join(
                training[:, ["prediction_id"]], "prediction_id", "semi", maintain_order="left"
            )
            states[step.name] = step.fit(collected, training, self.seed)
        learned = step_inputs(analysis.plan, states, analysis.collected, keys["prediction_id"])
        return PreparedSplit(split, states, learned)

    def features(self, prepared: PreparedSplit) -> list[Feature]:
        return self.analysis.features + step_features(self.analysis.plan, prepared.states)

    def inputs(self, prepared: PreparedSplit, rows: np.ndarray) -> pl.DataFrame:
        every = self.analysis.inputs.get_columns() + prepared.learned.get_columns()
        return pl.DataFrame(every)[rows]
