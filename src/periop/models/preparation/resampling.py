"""Steps that change the balance of events among the rows that a model is fitted on."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat

from periop.core.errors import InputError, suggestion
from periop.core.options import Options
from periop.models.preparation.numbers import numbers
from periop.models.rows import Rows

Ratio = Annotated[float, Field(gt=0, le=1)]
Fold = Annotated[int, Field(ge=1, le=1000)]
_MOST_AUTOMATIC_COPIES = 100


class RowStep(Options):
    name: ClassVar[str]

    @abstractmethod
    def resample(self, rows: Rows, random: np.random.Generator) -> Rows: ...

    @abstractmethod
    def describe(self) -> str: ...


def _rarer_and_commoner(rows: Rows) -> list[np.ndarray]:
    return sorted([np.flatnonzero(rows.has_event), np.flatnonzero(~rows.has_event)], key=len)


def _measured(X: pl.DataFrame) -> pl.DataFrame:
    """Numeric columns other than flags, in which a value in between would betray a made-up row."""
    return pl.DataFrame([column for column in numbers(X) if column.drop_nulls().n_unique() > 2])


def _with_copies(rows: Rows, sources: np.ndarray, changed: pl.DataFrame) -> Rows:
    """`rows`, then a copy of each source row that takes its numbers from `changed`."""
    grown = rows.take(np.concatenate([np.arange(len(rows)), sources]))
    columns = [
        pl.concat([rows.X[column.name].cast(pl.Float64), column.fill_nan(None)])
        for column in changed
    ]
    return replace(grown, X=grown.X.with_columns(columns))


class ClassWeights(RowStep):
    """Both classes weigh the same in all, unless their weights are given."""

    name = "class_weights"
    negative: PositiveFloat = 1.0
    positive: PositiveFloat | None = None

    def resample(self, rows: Rows, random: np.random.Generator) -> Rows:
        is_event, is_other = rows.labels == 1, rows.labels == 0
        others, events = (rows.counted.sum(axis=0, where=side) for side in (is_other, is_event))
        positive = self.positive or self.negative * others / events
        weights = np.where(is_event, positive, self.negative) * rows.counted
        # A mean of 1 leaves penalties and smallest leaves their meaning.
        return replace(rows, weights=weights / weights.mean(axis=0, where=is_event | is_other))

    def describe(self) -> str:
        if self.positive is None:
            return "classes weighted equally"
        return f"events weighted {self.positive:g} and non-events {self.negative:g}"


class Undersample(RowStep):
    """Keep the rarer class, and enough of the other that the rarer is `ratio` times its size."""

    name = "undersample"
    ratio: Ratio = 1.0

    def resample(self, rows: Rows, random: np.random.Generator) -> Rows:
        rarer, commoner = _rarer_and_commoner(rows)
        kept = random.permutation(commoner)[: round(len(rarer) / self.ratio)]
        return rows.take(np.sort(np.concatenate([rarer, kept])))

    def describe(self) -> str:
        return f"the commoner class undersampled to {1 / self.ratio:g} for each of the rarer"


class Smote(RowStep):
    """Chawla et al. 2002. Text, flags and values that either row lacks come from the first row."""

    name = "smote"
    ratio: Ratio = 1.0
    neighbors: Annotated[int, Field(ge=1, le=100)] = 5

    def resample(self, rows: Rows, random: np.random.Generator) -> Rows:
        from sklearn.neighbors import NearestNeighbors

        from periop.models.design import Design

        rarer, commoner = _rarer_and_commoner(rows)
        wanted = round(self.ratio * len(commoner)) - len(rarer)
        if wanted <= 0 or len(rarer) < 2:
            return rows
        points = Design.of_frame(rows.X, rarer)
        search = NearestNeighbors(n_neighbors=min(self.neighbors, len(rarer) - 1)).fit(points)
        near = search.kneighbors(return_distance=False)
        first = random.integers(len(rarer), size=wanted)
        second = near[first, random.integers(near.shape[1], size=wanted)]
        share = random.random(wanted)
        changed = {}
        for column in _measured(rows.X):
            values = column.to_numpy()[rarer]
            step = np.nan_to_num(values[second] - values[first])
            changed[column.name] = values[first] + share * step
        return _with_copies(rows, rarer[first], pl.DataFrame(changed))

    def describe(self) -> str:
        return f"SMOTE with {self.neighbors} neighbors, to a class ratio of {self.ratio:g}"


class Augment(RowStep):
    """Repeat events `times`-fold with Gaussian noise of `noise` SDs.

    An outcome with no `times` is repeated until its classes balance, at most 100-fold.
    """

    name = "augment"
    times: Fold | dict[str, Fold] = Field(default_factory=dict)
    noise: Annotated[float, Field(ge=0, le=1)] = 0.0001
    skip_absent: bool = False  # `times` may name outcomes that the study lacks

    def check_outcomes(self, outcomes: list[str]) -> None:
        for name in self.times if isinstance(self.times, dict) else ():
            if name not in outcomes and not self.skip_absent:
                raise InputError(f"augment: no outcome '{name}'. {suggestion(name, outcomes)}")

    def _fold(self, outcome: str, label: np.ndarray) -> int:
        balanced = min(round((label == 0).sum() / (label == 1).sum()), _MOST_AUTOMATIC_COPIES)
        return self.times.get(outcome, balanced) if isinstance(self.times, dict) else self.times

    def _copies(self, rows: Rows) -> np.ndarray:
        folds = [self._fold(*pair) for pair in zip(rows.outcomes, rows.labels.T, strict=True)]
        return np.maximum(((rows.labels == 1) * np.array(folds)).max(axis=1) - 1, 0)

    def resample(self, rows: Rows, random: np.random.Generator) -> Rows:
        sources = np.repeat(np.arange(len(rows)), self._copies(rows))
        changed = {}
        for column in _measured(rows.X):
            values = column.to_numpy()
            noise = random.normal(0, self.noise * np.nanstd(values), len(sources))
            changed[column.name] = values[sources] + noise
        return _with_copies(rows, sources, pl.DataFrame(changed))

    def describe(self) -> str:
        if isinstance(self.times, int):
            times = f"{self.times}-fold"
        else:
            stated = [f"{times}-fold for {name}" for name, times in self.times.items()]
            balance = f"to balance (at most {_MOST_AUTOMATIC_COPIES}-fold)"
            times = ", ".join([*stated, f"for any other outcome {balance}"]) if stated else balance
        return f"events repeated {times} with Gaussian noise of {self.noise:g} SD"
