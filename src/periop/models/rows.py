"""The training rows that resampling, tuning and recalibration pass around."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Rows:
    """`labels` and `weights` are (rows, outcomes); an unknown label is NaN."""

    X: pl.DataFrame
    labels: np.ndarray
    groups: np.ndarray
    outcomes: tuple[str, ...]
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_event(self) -> np.ndarray:
        return (self.labels == 1).any(axis=1)

    @property
    def counted(self) -> np.ndarray:
        """The weights, or ones."""
        return np.ones(self.labels.shape) if self.weights is None else self.weights

    def take(self, positions: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[positions]
        return type(self)(
            self.X[positions],
            self.labels[positions],
            self.groups[positions],
            self.outcomes,
            weights,
        )
