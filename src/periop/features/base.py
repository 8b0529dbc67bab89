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


@dataclass(frozen=True)
class Feature:
    """One input of a model, in plain words."""

    name: str
    label: str
    unit: str = ""
    source: str = "cases"
    follows_value: bool = False  # the label completes a sentence: "23 minutes with ..."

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


class Block(Options):
    """Features that depend on one patient's rows alone, so shards compute them apart."""

    name: ClassVar[str]
    tables: ClassVar[tuple[str, ...]]

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        """Fix what was left open, so that every shard and prediction has the same columns."""
        return self

    def reads(self) -> set[str]:
        """The tables that this block needs once it is resolved."""
        return set(self.tables)

    def optional_columns(self) -> set[str]:
        """Columns of cases that count if they are there, and that most cases do without."""
        return set()

    def case_columns(self) -> set[str]:
        """Columns of cases that it draws on, such as weight for doses per kg."""
        return set()

    def features(self) -> list[Feature]:
        raise NotImplementedError

    def compute(self, known: Known) -> pl.DataFrame:
        """One row for each of `known.rows`, with the columns of `features`."""
        raise NotImplementedError

    @cached_property
    def columns(self) -> list[str]:
        return [feature.name for feature in self.features()]

    def changed(self, **settings: Any) -> Self:
        """A copy with other settings. `model_copy` would carry cached values over."""
        own = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**(own | settings))

    def frame(self, matrix: np.ndarray) -> pl.DataFrame:
        """A (features, rows) matrix as this block's columns, without a copy; NaN is missing."""
        height = matrix.shape[1]
        cells = pl.Series(matrix.ravel(), nan_to_null=True)
        if height == 1 and self.columns:  # several times as fast, which a live request notices
            return cells.to_frame().transpose(column_names=self.columns)
        return pl.DataFrame(
            [cells.slice(i * height, height).alias(name) for i, name in enumerate(self.columns)]
        )


class Step(Options):
    """Features that learn from the training part's already-cut rows, once for each split."""

    name: ClassVar[str]
    tables: ClassVar[tuple[str, ...]]

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        """Fix what depends on the extract but on no label, such as which tables are there."""
        return self

    def reads(self) -> set[str]:
        return set(self.tables)

    def collect(self, known: Known) -> pl.DataFrame:
        """What `fit` and `apply` need of these rows: a long frame keyed by prediction_id."""
        raise NotImplementedError

    def fit(self, collected: pl.DataFrame, training: pl.DataFrame, seed: int) -> dict[str, Any]:
        """JSON state with no patient's data. `training`: prediction_id, patient_id and the labels."""
        raise NotImplementedError

    def apply(
        self, state: dict[str, Any], collected: pl.DataFrame, prediction_ids: pl.Series
    ) -> pl.DataFrame:
        """One row for each of `prediction_ids`, with the columns of `features`."""
        raise NotImplementedError

    def features(self, state: dict[str, Any]) -> list[Feature]:
        raise NotImplementedError

    def exhibits(
        self,
        state: dict[str, Any],
        collected: pl.DataFrame,
        rows: pl.DataFrame,
        labels: pl.DataFrame,
    ) -> list[Exhibit]:
        return []
