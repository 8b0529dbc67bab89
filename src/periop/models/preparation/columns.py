"""Steps that fill, clip, scale or drop numeric columns. They never see a label."""

import json
from abc import abstractmethod
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Protocol, Self

import numpy as np
import polars as pl
from pydantic import Field

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.errors import InputError, suggestion
from periop.core.options import Options
from periop.models.preparation.numbers import as_number, numbers, well_observed

_FEWEST_BEYOND = SMALLEST_SHOWN_COUNT - 1


class Transform(Protocol):
    """A fitted step. Columns keep their names, so explanations stay in the study's terms."""

    def apply(self, X: pl.DataFrame) -> pl.DataFrame: ...

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class ColumnMap:
    fill: dict[str, float] = field(default_factory=dict)
    limits: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    scaling: dict[str, tuple[float, float]] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    def apply(self, X: pl.DataFrame) -> pl.DataFrame:
        changed = [
            *(as_number(name).fill_null(value) for name, value in self.fill.items()),
            *(as_number(name).clip(*limits) for name, limits in self.limits.items()),
            *((as_number(name) - mean) / sd for name, (mean, sd) in self.scaling.items()),
        ]
        return X.with_columns(changed).drop(pl.selectors.by_name(self.dropped))

    def save(self, folder: Path) -> None:
        (folder / "columns.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "columns.json").read_text()))


class ColumnStep(Options):
    name: ClassVar[str]

    @abstractmethod
    def fit(self, X: pl.DataFrame, seed: int) -> Transform: ...

    @abstractmethod
    def describe(self) -> str: ...

    def load(self, folder: Path) -> Transform:
        return ColumnMap.load(folder)


class Impute(ColumnStep):
    name = "impute"
    method: Literal["mean", "median", "zero", "forest"] = "median"

    def fit(self, X: pl.DataFrame, seed: int) -> Transform:
        if self.method == "forest":
            from periop.models.preparation.chained import ChainedImputer

            return ChainedImputer.fit(X, seed)
        if self.method == "zero":
            return ColumnMap(fill=dict.fromkeys(numbers(X).columns, 0.0))
        summary = np.mean if self.method == "mean" else np.median
        return ColumnMap(
            fill={one.name: float(summary(one.drop_nulls().to_numpy())) for one in well_observed(X)}
        )

    def load(self, folder: Path) -> Transform:
        if self.method == "forest":
            from periop.models.preparation.chained import ChainedImputer

            return ChainedImputer.load(folder)
        return super().load(folder)

    def describe(self) -> str:
        how = {"zero": "zero", "forest": "chained random forests"}
        return f"missing numbers filled with {how.get(self.method, f'the {self.method}')}"


class Clip(ColumnStep):
    """Pull values in to the `tail` quantiles, or to the `limits` given for a column."""

    name = "clip"
    tail: Annotated[float, Field(gt=0, lt=0.5)] = 0.001
    sides: Literal["both", "high"] = "both"
    limits: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)

    def fit(self, X: pl.DataFrame, seed: int) -> Transform:
        numeric = numbers(X).columns
        for name, (least, most) in self.limits.items():
            if name not in numeric:
                raise InputError(f"clip: no numeric column '{name}'. {suggestion(name, numeric)}")
            if least is not None and most is not None and least >= most:
                raise InputError(f"clip: write the limits of '{name}' as [lowest, highest].")
        learned: dict[str, tuple[float | None, float | None]] = {}
        for column in well_observed(X):
            values = column.drop_nulls().to_numpy()
            # Any further out, a saved limit would be the most extreme patient's value.
            tail = max(self.tail, min(_FEWEST_BEYOND / (len(values) - 1), 0.25))
            low, high = np.quantile(values, [tail, 1 - tail])
            # Clipping a rare flag or dose would leave a constant.
            if low < high:
                learned[column.name] = (float(low) if self.sides == "both" else None, float(high))
        return ColumnMap(limits=learned | self.limits)

    def describe(self) -> str:
        ends = "most extreme" if self.sides == "both" else "highest"
        given = f", and {', '.join(self.limits)} to stated limits" if self.limits else ""
        return f"the {ends} {100 * self.tail:g}% of values (at least four) clipped{given}"


class ZScore(ColumnStep):
    name = "zscore"

    def fit(self, X: pl.DataFrame, seed: int) -> Transform:
        seen = {column.name: column.drop_nulls().to_numpy() for column in well_observed(X)}
        return ColumnMap(
            scaling={
                name: (float(values.mean()), float(values.std()) if np.ptp(values) else 1.0)
                for name, values in seen.items()
            }
        )

    def describe(self) -> str:
        return "numbers scaled to mean 0 and SD 1"


class Decorrelate(ColumnStep):
    """Drop each column whose Pearson |r| with an earlier kept one is over `above`."""

    name = "decorrelate"
    above: Annotated[float, Field(gt=0, lt=1)] = 0.9

    def fit(self, X: pl.DataFrame, seed: int) -> Transform:
        columns = pl.DataFrame(well_observed(X))
        if columns.width < 2:
            return ColumnMap()
        too_close = np.abs(pairwise_correlation(columns.to_numpy())) > self.above
        kept = np.zeros(columns.width, bool)
        for position in range(columns.width):
            kept[position] = not too_close[position, kept].any()
        return ColumnMap(dropped=[columns.columns[position] for position in np.flatnonzero(~kept)])

    def describe(self) -> str:
        return f"features with a correlation over {self.above:g} with an earlier one dropped"


def pairwise_correlation(values: np.ndarray) -> np.ndarray:
    """Pearson's r over the rows where both are known.

    It is 0 when those are under half of the later column's values: that column says more.
    """
    known = (~np.isnan(values)).astype(float)
    centered = np.nan_to_num(values - np.nanmean(values, axis=0))
    shared = known.T @ known
    sums = centered.T @ known
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = (centered**2).T @ known
        spread = squares - sums**2 / shared
        spread[spread <= 1e-12 * squares] = np.nan
        r = (centered.T @ centered - sums * sums.T / shared) / np.sqrt(spread * spread.T)
    return np.where(np.isfinite(r) & (2 * shared >= known.sum(axis=0)[:, None]), r, 0)
