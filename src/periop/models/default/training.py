"""The training rows as the members see them, and how their bags advance together."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from periop.models.calibration import total_log_loss

BAGS = 5
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Training:
    """Bag `k` learns from the rows outside fold `k`, and is judged on the rows inside it.

    `codes` (columns, rows) holds the binned columns, then each bag's own rate columns:
    `views[k]` says which of its rows bag `k` reads for each binned column.
    """

    codes: np.ndarray
    views: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    pool: Executor

    @property
    def base_logit(self) -> float:
        rate = np.average(self.labels, weights=self.weights)
        return float(np.log(rate / (1 - rate)))

    def bag_weights(self, bag: int) -> np.ndarray:
        return np.where(self.folds == bag, 0.0, self.weights)

    def each_bag(self, job: Callable[[int], Answer]) -> list[Answer]:
        return list(self.pool.map(job, range(BAGS)))

    def held_out(self, by_bag: np.ndarray) -> np.ndarray:
        """From values (bags, rows), each row's value in the bag that did not see it."""
        return by_bag[self.folds, np.arange(len(self.folds))].astype(np.float64)

    def loss(self, logits: np.ndarray) -> float:
        return total_log_loss(logits, self.labels, self.weights)
