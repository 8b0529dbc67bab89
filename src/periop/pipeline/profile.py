"""The training rows in summary: enough to notice an odd input or a drift, and no patient's row."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.extract.parsing.values import is_textual

MOST_LEVELS = 200
_IMPOSSIBLE = -50.0  # the log likelihood of a value that cannot be read
_TAILS = 15  # Student's degrees of freedom
_DECILES = np.linspace(0.1, 0.9, 9)


def as_numbers(column: pl.Series) -> np.ndarray:
    # For one row, a cast that changes nothing takes longer than all the checks.
    floats = column if column.dtype == pl.Float64 else column.to_physical().cast(pl.Float64)
    return floats.to_numpy()


@dataclass(frozen=True)
class Summary:
    """One column. `shares` are of its recorded values, by level or by bin, and end with the rest.

    A number's bins are closed above, at `edges`. `low` and `high` are rounded outward.
    """

    missing: float
    shares: list[float] = field(default_factory=list)
    levels: list[str] | None = None
    edges: list[float] = field(default_factory=list)
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, column: pl.Series, patients: np.ndarray) -> Self:
        missing = _shares(np.array([column.null_count(), column.count()]))[0]
        if is_textual(column.dtype):
            people = pl.DataFrame({"level": column.cast(pl.String), "patient": patients})
            counts = people.drop_nulls().unique()["level"].value_counts()
            common = counts.filter(pl.col("count") >= SMALLEST_SHOWN_COUNT)
            levels = common.sort("count", "level", descending=[True, False])["level"][:MOST_LEVELS]
            bare = cls(missing, levels=levels.to_list())
            return cls(missing, _shares(bare.counts(column)), bare.levels)
        values = as_numbers(column)
        recorded = np.isfinite(values)
        if np.count_nonzero(np.bincount(patients[recorded])) < SMALLEST_SHOWN_COUNT:
            return cls(missing)
        values = values[recorded]
        if is_small((values != (usual := np.median(values))).sum()):
            values = np.full_like(values, usual)  # the mean would give those few values away
        edges = sorted({float(f"{edge:z.4g}") for edge in np.quantile(values, _DECILES)})
        return cls(
            missing,
            _shares(cls(missing, edges=edges).counts(column)),
            edges=edges,
            mean=float(f"{values.mean():.6g}"),
            sd=float(f"{values.std():.6g}"),
            low=0 - _rounded_up(-values.min()),  # never -0
            high=_rounded_up(values.max()),
        )

    @property
    def median(self) -> float | None:
        """The edge at or just above the middle value."""
        place = min(int(np.searchsorted(np.cumsum(self.shares), 0.5)), len(self.edges) - 1)
        return self.edges[place] if self.edges else None

    def counts(self, column: pl.Series) -> np.ndarray:
        """How many of a column's recorded values fall in each level or bin."""
        if self.levels is None:
            values = as_numbers(column)
            places = np.searchsorted(self.edges, values[np.isfinite(values)])
            return np.bincount(places, minlength=len(self.edges) + 1)
        codes = {level.lower(): code for code, level in enumerate(self.levels)}
        text = column.drop_nulls().cast(pl.String).str.to_lowercase()
        found = text.replace_strict(codes, default=len(self.levels), return_dtype=pl.Int64)
        return np.bincount(found.to_numpy(), minlength=len(self.levels) + 1)

    def log_likelihood(self, column: pl.Series) -> np.ndarray:
        """Roughly how usual each value was, for telling which of two summaries it belongs to."""
        if self.levels is not None:
            shares = dict(zip(map(str.lower, self.levels), self.shares, strict=False))
            text = column.cast(pl.String).str.to_lowercase()
            found = text.replace_strict(
                shares, default=self.shares[-1] / 10, return_dtype=pl.Float64
            )
            return np.log(found.to_numpy() + 1e-4)
        if (middle := self.median) is None or self.low is None or self.high is None:
            return np.where(column.is_null(), _IMPOSSIBLE, 0.0)
        values, first, last = as_numbers(column), self.edges[0], self.edges[-1]
        # A bell whose halves reach the outer deciles at 1.28 of their own widths: skew is usual.
        least = max((last - first) / 8 or self.sd or 0, 1e-9)
        below, above = (max(reach / 1.28, least) for reach in (middle - first, last - middle))
        scores = (values - middle) / np.where(values < middle, below, above)
        unseen = (values < self.low) | (values > self.high)
        bell = -(_TAILS + 1) / 2 * np.log1p(scores**2 / _TAILS) - np.log(below + above)
        return np.nan_to_num(bell - 3 * unseen, nan=_IMPOSSIBLE)


def _shares(counts: np.ndarray) -> list[float]:
    """Where a count is too small to show, all are first rounded to multiples of that limit."""
    if any(map(is_small, counts)):
        counts = np.maximum(np.round(counts / SMALLEST_SHOWN_COUNT), counts > 0)
    return np.round(counts / max(counts.sum(), 1), 4).tolist()


def _rounded_up(value: float) -> float:
    """To two significant digits, so that the bound is no one patient's value."""
    if value == 0:
        return 0.0
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1)
    return float(f"{math.ceil(value / step - 1e-9) * step:.3g}")
