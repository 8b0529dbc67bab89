"""Whether a run had enough events, by Riley's criteria."""

import math
from dataclasses import dataclass

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.evaluation.sample_size import development_size, validation_size


@dataclass(frozen=True)
class Adequacy:
    events: int
    needed_events: int
    parameters: int | None  # None for a validation

    @property
    def enough(self) -> bool:
        return self.events >= self.needed_events


def count_parameters(inputs: pl.DataFrame) -> int:
    """One for each number that varies, and one for each level of a category but the first."""
    total = 0
    for column in inputs:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            total += column.min() != column.max()
        else:
            common = column.drop_nulls().unique_counts() >= SMALLEST_SHOWN_COUNT
            total += max(int(common.sum()) + (not common.all()) - 1, 0)
    return total


def for_development(events: int, prevalence: float, parameters: int) -> Adequacy | None:
    if not (0 < prevalence < 1 and parameters):
        return None
    needed = development_size(parameters, prevalence).needed
    return Adequacy(events, math.ceil(needed * prevalence), parameters)


def for_validation(events: int, prevalence: float, auroc: float) -> Adequacy | None:
    if not 0 < prevalence < 1:
        return None
    # Near chance or perfection the slope's criterion asks for an endless sample.
    needed = validation_size(prevalence, min(max(auroc, 0.65), 0.95)).needed
    return Adequacy(events, math.ceil(needed * prevalence), None)
