"""Arrays into table rows. Until they are written, times are minutes and NaN is no time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

HOUR = 60
DAY = 24 * HOUR

SITES = ("north", "south", "east")
SITE_SHARES = (0.45, 0.3, 0.25)
LOINC_SITE = SITES.index("south")
SI_SITE = SITES.index("east")

Random = np.random.Generator


def rows(where: np.ndarray, **columns: Any) -> pl.DataFrame:
    """A row for each true element of `where`. Arrays are broadcast to it; the rest is repeated."""
    chosen = np.nonzero(where)
    count = len(chosen[0])

    def column(values: Any) -> pl.Series:
        if values is None or isinstance(values, str):
            return pl.repeat(values, count, dtype=pl.String, eager=True)
        if isinstance(values, pl.Series):
            return values.gather(chosen[0])
        return pl.Series(np.broadcast_to(values, where.shape)[chosen], nan_to_null=True)

    return pl.DataFrame({name: column(values) for name, values in columns.items()})


def stack(frames: Sequence[pl.DataFrame], *order: str) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed").sort(order, maintain_order=True)


def named(names: Sequence[str | None], positions: np.ndarray) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(positions.astype(np.int64))


def identifiers(prefix: str, numbers: np.ndarray, digits: int) -> pl.Series:
    """Zero-padded, so that text order is the order written."""
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(digits)


def runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs laid end to end: each element's run, and its position in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def chance(
    rng: Random, probability: np.ndarray | float, shape: int | tuple[int, ...]
) -> np.ndarray:
    return rng.random(shape) < probability
