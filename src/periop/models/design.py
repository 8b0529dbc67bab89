"""Encoded columns as bounded numbers without gaps, for models that need them so."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.models.encoding import Encoder

_MOST_LEVELS = 128
_BOUND_IN_SDS = 4


@dataclass(frozen=True)
class Design:
    """Each column owns a run of slots, and each row puts one value in one of them.

    A number is standardized, then bent so that it stays within four SDs; a flag is 0 or 1.
    A level, or a missing value in a column that had some in training, is a 1 in its own slot.
    """

    center: np.ndarray
    scale: np.ndarray
    levels: np.ndarray
    flags_missing: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, level_counts: np.ndarray) -> Self:
        center, scale = np.zeros(matrix.shape[1]), np.full(matrix.shape[1], np.inf)
        for index in np.flatnonzero(level_counts == 0):
            values = matrix[:, index][~np.isnan(matrix[:, index])].astype(float)
            if len(values) < SMALLEST_SHOWN_COUNT or not np.ptp(values):
                continue
            if np.isin(values, (0, 1)).all():
                scale[index] = 1
                continue
            trimmed = values.clip(*np.quantile(values, [0.01, 0.99]))
            values = trimmed if np.ptp(trimmed) else values
            center[index], scale[index] = values.mean(), values.std()
        levels = np.minimum(level_counts, _MOST_LEVELS)
        return cls(center, scale, levels, np.isnan(matrix).any(axis=0))

    @classmethod
    def of_frame(cls, X: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
        """Some of a frame's rows as points, on the scale of all its rows."""
        encoder = Encoder.fit(X)
        matrix = encoder.transform(X)
        return cls.fit(matrix, encoder.level_counts).dense(matrix[rows])

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"design.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(*(arrays[f"design.{name}"] for name in cls.__dataclass_fields__))

    @property
    def widths(self) -> np.ndarray:
        return np.maximum(self.levels, 1) + self.flags_missing

    @property
    def owners(self) -> np.ndarray:
        """The column of each slot."""
        return np.repeat(np.arange(len(self.levels)), self.widths)

    def compact(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slots and values, both (rows, columns)."""
        matrix = np.ascontiguousarray(matrix)
        missing, is_text = np.isnan(matrix), self.levels > 0
        standard = (matrix - self.center) / self.scale
        values = (standard / np.hypot(1, standard / _BOUND_IN_SDS)).astype(np.float32)
        values[:, is_text] = 1
        np.copyto(values, self.flags_missing, where=missing)
        slots = np.zeros(matrix.shape, np.int64)
        slots[:, is_text] = np.fmin(matrix[:, is_text], self.levels[is_text] - 1)
        np.copyto(slots, self.widths - 1, where=missing)
        slots += np.cumsum(self.widths) - self.widths
        return slots, values

    def dense(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, slots)."""
        points = np.zeros((len(matrix), self.widths.sum()), np.float32)
        np.put_along_axis(points, *self.compact(matrix), axis=1)
        return points
