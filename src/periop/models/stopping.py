"""The base of models that watch other patients' rows to know when to stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from periop.models.base import RiskModel
from periop.models.holdout import validation_rows


class StoppingModel(RiskModel):
    random_state: int

    @property
    def stops_early(self) -> bool:
        return True

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, validation: Any = None
    ) -> Self:
        """`validation` marks the rows to stop on; by default, a fifth of the patients."""
        with self._watching(validation):
            return super().fit(X, y, groups, sample_weight)

    @contextmanager
    def _watching(self, validation: Any) -> Iterator[None]:
        self._validation = validation
        try:
            yield
        finally:
            del self._validation

    def _watched(self, labels: np.ndarray, patients: np.ndarray) -> np.ndarray:
        if self._validation is None:
            return validation_rows(labels, patients, self.random_state)
        return np.asarray(self._validation, bool)
