"""The two kinds of feature: blocks, which need one patient's rows, and fitted steps."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from periop.core.exhibits import Exhibit
from periop.core.options import Options
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

YES_NO = "yes/no"  # the unit of a feature that is 1 or 0

State = dict[str, Any]  # what a fitted step has learned, as JSON


@dataclass(frozen=True)
class Feature:
    """One input of a model, in plain words.

    Args:
        name: Its column.
        label: What a report calls it.
        unit: Its unit, or `YES_NO`.
        source: The block or step that makes it, or `cases` for a predictor.
        follows_value: The label completes a sentence, as in "23 minutes with ...".
    """

    name: str
    label: str
    unit: str = ""
    source: str = "cases"
    follows_value: bool = False

    @property
    def label_with_unit(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit and self.unit != YES_NO else self.label

    def phrase(self, value: Any) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return f"{self.label}: not recorded"
        if isinstance(value, bool | np.bool_) or self.unit == YES_NO:
            return f"{self.label}: {'yes' if value else 'no'}"
        if isinstance(value, float | np.floating):
            value = f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
        if self.follows_value:
            return f"{value} {self.label[0].lower()}{self.label[1:]}"
        return f"{self.label}: {value} {self.unit}".rstrip()


class FeatureKind(Options):
    """An entry of a study's `features`. Its fields are its settings there.

    Attributes:
        name: What a study calls it.
        tables: The tables without which it cannot be used.
    """

    name: ClassVar[str]
    tables: ClassVar[tuple[str, ...]]

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        """Fix what was left open, so that every shard and prediction has the same columns.

        Args:
            extract: The whole development data. No label may be drawn from it.
            schedule: When the study predicts.
        """
        return self

    def reads(self) -> set[str]:
        """The tables that it needs once it is resolved."""
        return set(self.tables)

    def changed(self, **settings: Any) -> Self:
        """A copy with other `settings`. `model_copy` would carry cached values over."""
        own = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**(own | settings))


class Block(FeatureKind):
    """Features that depend on one patient's rows alone, so shards compute them apart.

    A new block needs `name`, `tables`, `features` and `compute`.
    """

    def optional_columns(self) -> set[str]:
        """Columns of cases that count if they are there, and that most cases do without."""
        return set()

    def case_columns(self) -> set[str]:
        """Columns of cases that it draws on, such as weight for doses per kg."""
        return set()

    def features(self) -> list[Feature]:
        """Its columns, in order."""
        raise NotImplementedError

    def compute(self, known: Known) -> pl.DataFrame:
        """One row for each of `known.rows`, with the columns of `features`.

        Args:
            known: All that was known at each row's moment.
        """
        raise NotImplementedError

    @cached_property
    def columns(self) -> list[str]:
        return [feature.name for feature in self.features()]

    def frame(self, matrix: np.ndarray) -> pl.DataFrame:
        """A (features, rows) matrix as this block's columns, without a copy; NaN is missing."""
        height = matrix.shape[1]
        cells = pl.Series(matrix.ravel(), nan_to_null=True)
        if height == 1 and self.columns:  # several times as fast, which a live request notices
            return cells.to_frame().transpose(column_names=self.columns)
        return pl.DataFrame(
            [cells.slice(i * height, height).alias(name) for i, name in enumerate(self.columns)]
        )


class Step(FeatureKind):
    """Features that learn from the training rows, once for each split.

    A new step needs `name`, `tables`, `collect`, `fit`, `apply` and `features`.
    """

    def collect(self, known: Known) -> pl.DataFrame:
        """What `fit` and `apply` need, as a frame of any length with a column `prediction_id`.

        Args:
            known: All that was known at each row's moment.
        """
        raise NotImplementedError

    def fit(self, collected: pl.DataFrame, training: pl.DataFrame, seed: int) -> State:
        """Learn a state, which is saved with the model and so must hold no patient's data.

        Args:
            collected: What `collect` gave for the training rows.
            training: Their `prediction_id` and `patient_id`, and a label for each outcome.
            seed: For anything random.
        """
        raise NotImplementedError

    def apply(self, state: State, collected: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
        """One row for each of `ids`, with the columns of `features`.

        Args:
            state: What `fit` gave.
            collected: What `collect` gave, perhaps for other rows too.
            ids: The `prediction_id` of each row that is wanted.
        """
        raise NotImplementedError

    def features(self, state: State) -> list[Feature]:
        """Its columns, in order, given the `state` that `fit` gave."""
        raise NotImplementedError

    def exhibits(
        self, state: State, collected: pl.DataFrame, rows: pl.DataFrame, labels: pl.DataFrame
    ) -> list[Exhibit]:
        """Tables and figures for the report.

        Args:
            state: What `fit` gave for the saved model.
            collected: What `collect` gave.
            rows: The predictions to describe.
            labels: Theirs, with a column for each outcome.
        """
        return []
