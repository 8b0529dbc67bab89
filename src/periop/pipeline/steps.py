"""The features of fitted steps, from what they learned."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from periop.features.base import Feature
from periop.features.plan import FeaturePlan

StepStates = Mapping[str, dict[str, Any]]


def step_features(plan: FeaturePlan, states: StepStates) -> list[Feature]:
    return [feature for step in plan.steps for feature in step.features(states[step.name])]


def step_inputs(
    plan: FeaturePlan,
    states: StepStates,
    collected: Mapping[str, pl.DataFrame],
    keys: pl.Series,
) -> pl.DataFrame:
    frames = (step.apply(states[step.name], collected[step.name], keys) for step in plan.steps)
    return pl.DataFrame([column for frame in frames for column in frame])
