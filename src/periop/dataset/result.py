"""The analysis table, with all that is known about how it was made."""

from dataclasses import dataclass

import polars as pl

from periop.extract.quality import Quality
from periop.features.base import Feature
from periop.features.plan import FeaturePlan
from periop.task.cohort import FlowStep


@dataclass(frozen=True)
class Analysis:
    """Every frame but `collected` has one row per prediction, in the order of `rows`."""

    rows: pl.DataFrame  # prediction_id, case_id, patient_id, predicted_at, the columns of cases
    inputs: pl.DataFrame  # the predictors and the blocks' features
    features: list[Feature]  # one for each column of `inputs`
    labels: dict[str, pl.DataFrame]  # by outcome: what `Outcome.label` returned
    comparators: dict[str, pl.DataFrame]  # by name: what `Comparator.score` returned
    collected: dict[str, pl.DataFrame]  # by fitted step: its already-cut rows, by prediction_id
    plan: FeaturePlan
    flow: list[FlowStep]
    quality: Quality
    interim: "Analysis | None" = None  # of the schedule's `interim_rows`, if asked for
    coverage: pl.DataFrame | None = None  # of the whole extract, if asked for
    dated: bool = True  # whether its dates are real; if not, no output may show one
