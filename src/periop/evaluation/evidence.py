"""What a run observed: the input of every statistic and of the report."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from periop.core.exhibits import Exhibit
from periop.dataset.result import Analysis
from periop.evaluation.calls import Calls
from periop.features.base import Feature
from periop.study.schema import Study
from periop.task.targets.base import Target


@dataclass(frozen=True)
class Explanation:
    """SHAP values, on the scale of the target's scores, for a sample of held-out rows."""

    model: str
    target: Target
    exact: bool
    rows: np.ndarray  # positions in the analysis table
    case_ids: list[str]
    features: list[Feature]
    inputs: pl.DataFrame  # (rows, features), in clinical units
    base: np.ndarray  # (rows,)
    contributions: np.ndarray  # (rows, features)

    @cached_property
    def importance(self) -> np.ndarray:
        return np.abs(self.contributions).sum(axis=0) / max(len(self.base), 1)

    @property
    def ranking(self) -> np.ndarray:
        """The features' positions, the most important first."""
        return np.argsort(-self.importance, kind="stable")


@dataclass(frozen=True)
class Evidence:
    """A development run, or the external validation of a frozen model.

    predictions: held-out rows with a known label. Columns: prediction_id, case_id, patient_id,
        outcome, model, repeat (0 first), fold (Int32), the target's columns, risk, score, and a
        Boolean `flag_<rule>` for each threshold rule. `score` ranks the rows: a comparator's raw
        value (higher is worse), else the risk. A comparator has no row where its value is missing.
    thresholds: outcome, model, rule, threshold; those of the models fitted on all development rows.
    splits: repeat, fold, name, training_rows, test_rows, dropped_rows.
    unlabeled: as `predictions`, the first repeat's held-out rows with no label.
    trained: by outcome, the positions of the rows whose label the saved model learned from.
    importance: outcome, model, method (permutation, refit, gain), metric, feature, value, sd.
    added_value: as `predictions`, for models named `<comparator> + predictors`.
    further: as `predictions`, for each further validation, under a title in plain words.
    """

    kind: Literal["development", "validation"]
    study: Study
    analysis: Analysis
    models: list[str]  # the first is the one saved
    comparators: list[str]
    predictions: pl.DataFrame
    thresholds: pl.DataFrame
    splits: pl.DataFrame
    unlabeled: pl.DataFrame
    methods: dict[str, str]  # a sentence or two on what ran, for "validation" and for each model
    provenance: dict[str, Any]  # versions, data hashes, seed, study text
    synthetic: bool
    trained: dict[str, np.ndarray] = field(default_factory=dict)
    earlier_aurocs: dict[str, float | None] = field(default_factory=dict)  # the frozen model's
    importance: pl.DataFrame | None = None
    added_value: pl.DataFrame | None = None
    further: dict[str, pl.DataFrame] = field(default_factory=dict)
    explanations: dict[str, Explanation] = field(default_factory=dict)  # by outcome
    exhibits: list[Exhibit] = field(default_factory=list)  # from steps, models and comparators
    replays: dict[str, Calls] = field(default_factory=dict)  # by outcome
    warnings: list[str] = field(default_factory=list)  # for the first screen

    @property
    def is_updated(self) -> bool:
        """Whether the second model is the first, recalibrated."""
        return self.kind == "validation" and len(self.models) > 1
